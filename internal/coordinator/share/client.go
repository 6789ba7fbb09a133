package share

import (
	"context"
	"slices"
)

// Read returns a share partition's state, once it has durably registered the leader's epoch.
// It fails with INVALID_REQUEST if the partition has not been initialized.
func (c *Client) Read(ctx context.Context, key Key, leaderEpoch int32) (State, error) {
	r := c.ask(ctx, Read, Request{key, Update{LeaderEpoch: leaderEpoch}})[0]
	return State{r.StateEpoch, r.Start, r.Ranges}, r.Err
}

// Write returns nil once an update is durable. After FENCED_STATE_EPOCH or FENCED_LEADER_EPOCH the
// caller must Read again. After COORDINATOR_NOT_AVAILABLE the update may or may not take effect.
func (c *Client) Write(ctx context.Context, key Key, u Update) error {
	u.Ranges = slices.Clone(u.Ranges) // A call that is given up may still be carried out.
	return c.ask(ctx, Write, Request{key, u})[0].Err
}

// Confirm writes nothing. It returns nil if, at some moment of the call, a Write with these epochs was not fenced.
func (c *Client) Confirm(ctx context.Context, key Key, stateEpoch, leaderEpoch int32) error {
	return c.Write(ctx, key, Update{StateEpoch: stateEpoch, LeaderEpoch: leaderEpoch, Start: -1})
}

// Initialize starts each share partition afresh, at its offset in starts. An offset of -1, or none,
// leaves the choice to the leader. Nothing is done to a partition that has this state epoch already.
func (c *Client) Initialize(ctx context.Context, keys []Key, stateEpoch int32, starts []int64) []error {
	reqs := requestsFor(keys, Update{StateEpoch: stateEpoch, Start: -1})
	for i := range min(len(reqs), len(starts)) {
		reqs[i].Start = starts[i]
	}
	return errorsOf(c.ask(ctx, Initialize, reqs...))
}

// Delete removes share partitions, which need not have been initialized. It spares state of this
// epoch, fails with FENCED_STATE_EPOCH at a higher one, and fences an Initialize with a lower one.
func (c *Client) Delete(ctx context.Context, keys []Key, stateEpoch int32) []error {
	return errorsOf(c.ask(ctx, Delete, requestsFor(keys, Update{StateEpoch: stateEpoch})...))
}

// Summaries has a Start of -1 for a share partition that has not been initialized.
func (c *Client) Summaries(ctx context.Context, keys []Key) ([]Summary, []error) {
	results := c.ask(ctx, Summarize, requestsFor(keys, Update{LeaderEpoch: noEpoch})...)
	return mapped(results, func(r Result) Summary { return r.Summary }), errorsOf(results)
}

func requestsFor(keys []Key, u Update) []Request {
	return mapped(keys, func(key Key) Request { return Request{key, u} })
}

func errorsOf(results []Result) []error {
	return mapped(results, func(r Result) error { return r.Err })
}

func mapped[T, U any](items []T, convert func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}
