package api_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// loginSamples come out of turn, since the node has no SASL.
func loginSamples() []sample {
	return []sample{
		sampleOf(&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"}, func(t *testing.T, resp *kmsg.SASLHandshakeResponse) {
			tn.Code(t, "the handshake", resp.ErrorCode, kerr.IllegalSaslState)
		}),
		sampleOf(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("token")}, func(t *testing.T, resp *kmsg.SASLAuthenticateResponse) {
			tn.Code(t, "the token", resp.ErrorCode, kerr.IllegalSaslState)
		}),
	}
}
