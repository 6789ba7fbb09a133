package node

import (
	"bytes"
	"context"
	"fmt"

	"github.com/klamm-io/klamm/internal/auth/audit"
	"github.com/klamm-io/klamm/internal/metadata"
)

// openAudit comes before any listener is served, so that no login goes unrecorded.
func (n *Node) openAudit(context.Context) error {
	settings := n.broker().Audit
	cfg := audit.Config{
		NodeID: n.self.NodeID, Strict: settings.Strict, Exempt: n.broker().Access.SuperUsers, Logger: n.cfg.Logger, Metrics: n.metrics,
	}
	for _, kind := range settings.Events {
		cfg.Kinds = append(cfg.Kinds, audit.Kind(kind))
	}
	switch {
	case settings.File != "":
		if err := n.cfg.AppendFile(settings.File, nil); err != nil {
			return fmt.Errorf("klamm.audit.file: %w", err)
		}
		cfg.Sink = func(_ context.Context, records [][]byte) error {
			return n.cfg.AppendFile(settings.File, append(bytes.Join(records, []byte{'\n'}), '\n'))
		}
	case settings.Topic != "":
		if err := metadata.CheckTopicName(settings.Topic); err != nil {
			return fmt.Errorf("klamm.audit.topic: %w", err)
		}
		if metadata.IsInternalTopic(settings.Topic) {
			return fmt.Errorf("klamm.audit.topic: %s is an internal topic", settings.Topic)
		}
		cfg.Sink = (&auditTopic{node: n, name: settings.Topic}).write
	default:
		return nil
	}
	n.audit = audit.New(cfg)
	n.onClose(n.audit.Close)
	return nil
}
