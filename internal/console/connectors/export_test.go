package connectors

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
)

// StateWithin reads a connector's state under a smaller limit than a page has.
func StateWithin(ctx context.Context, client *kgo.Client, topic, name string, limitBytes int) (string, error) {
	found, err := (&reader{admin.New(client, admin.Options{}), kadm.NewClient(client), limitBytes}).read(ctx, topic)
	return found[job{name, itself}].State, err
}
