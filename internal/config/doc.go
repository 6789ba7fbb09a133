// Package config holds the one table of settings and all that follows from it:
// loading, validation, what DescribeConfigs reports, and the reference page.
//
// # Layers
//
// [Load] reads what is fixed at the start: defaults, a properties file, the
// environment and overrides, each beating the last. [Static.Resolve] lays the
// defaults that the brokers agree on over that, then the cluster's and then the
// node's dynamic settings. The overrides of a topic or a group beat them all. The
// rest of the broker reads only the typed [Broker], [Topic] and [Group].
//
// # Contract
//
//   - Only Load touches the outside world: it reads the file and the working
//     directory. All else is pure, and names no host to a resolver.
//   - Static and Settings are immutable and safe for concurrent use. No method
//     keeps or changes a map that it is given.
//   - New values are checked strictly. Stored ones never fail: a value that this
//     version cannot use is skipped, and the layer below shows through.
//   - Errors from Validate and Alter carry the code that Apache Kafka returns.
//   - The value of a secret, or of a key that the table does not know, appears in
//     no error, notice or description.
//
// # Adding a key
//
// Put it in a table_*.go file, read it into a field of [Broker], [Topic] or [Group],
// and rewrite the reference page with "go test ./internal/config -update".
package config
