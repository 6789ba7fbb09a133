package share

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Client reaches the shard of any share partition.
type Client struct{}

func (c *Client) Read(context.Context, Key, int32) (State, error) {
	return State{}, kerr.CoordinatorNotAvailable
}
func (c *Client) Write(context.Context, Key, Update) error { return kerr.CoordinatorNotAvailable }
func (c *Client) Confirm(context.Context, Key, int32, int32) error {
	return kerr.CoordinatorNotAvailable
}
func (c *Client) Initialize(ctx context.Context, keys []Key, _ int32, _ []int64) []error {
	return c.Delete(ctx, keys)
}
func (c *Client) Delete(_ context.Context, keys []Key) []error {
	return slices.Repeat([]error{kerr.CoordinatorNotAvailable}, len(keys))
}
func (c *Client) Summaries(ctx context.Context, keys []Key) ([]Summary, []error) {
	return make([]Summary, len(keys)), c.Delete(ctx, keys)
}
