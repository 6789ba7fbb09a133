package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Package wire answers the requests of a login. These handlers get those that
// come when none is due: after one, or on a listener without SASL.

var (
	saslHandshakeLayout    = layout{text()}
	saslAuthenticateLayout = layout{blob()}
)

func handleSASLHandshake(_ context.Context, c *call, _ *kmsg.SASLHandshakeRequest, resp *kmsg.SASLHandshakeResponse) {
	resp.ErrorCode = c.code(kerr.IllegalSaslState)
}

func handleSASLAuthenticate(_ context.Context, c *call, _ *kmsg.SASLAuthenticateRequest, resp *kmsg.SASLAuthenticateResponse) {
	resp.ErrorCode, resp.ErrorMessage = c.code(kerr.IllegalSaslState), new("no login is under way on this connection")
}
