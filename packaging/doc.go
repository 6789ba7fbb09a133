// Package packaging has no code. Its tests hold the files beside it, which no
// compiler reads, to the settings that a node takes and the metrics that it
// exports. docs/install.md and docs/monitoring.md describe those files.
package packaging
