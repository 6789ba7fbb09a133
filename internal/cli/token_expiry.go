package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// expiryChange sends one request about a token, and returns when that expires now.
type expiryChange func(ctx context.Context, c *cluster, hmac []byte, periodMillis int64) (int64, error)

func newTokenRenewCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "renew TOKEN_ID",
		Short: "Put off a token's expiry, up to its maximum life",
		Example: `  klamm token renew 4f0sUm2cQpm8sZ3l9v1XbA
  klamm token renew 4f0sUm2cQpm8sZ3l9v1XbA --for 12h`,
	}
	cmd.Flags().String("for", "", "the `time` from now until it expires (default: the brokers' period)")
	return withExpiryChange(cmd, flags, "for", func(ctx context.Context, c *cluster, hmac []byte, period int64) (int64, error) {
		resp, err := (&kmsg.RenewDelegationTokenRequest{HMAC: hmac, RenewTimeMillis: period}).RequestWith(ctx, c.client)
		if err != nil {
			return 0, err
		}
		return resp.ExpiryTimestamp, kerr.ErrorForCode(resp.ErrorCode)
	})
}

func newTokenExpireCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "expire TOKEN_ID",
		SuggestFor: []string{"delete", "revoke", "rm"},
		Short:      "End a token, now or after a time",
		Example: `  klamm token expire 4f0sUm2cQpm8sZ3l9v1XbA
  klamm token expire 4f0sUm2cQpm8sZ3l9v1XbA --in 10m`,
	}
	cmd.Flags().String("in", "", "the `time` from now until it expires (default: at once)")
	return withExpiryChange(cmd, flags, "in", func(ctx context.Context, c *cluster, hmac []byte, period int64) (int64, error) {
		resp, err := (&kmsg.ExpireDelegationTokenRequest{HMAC: hmac, ExpiryPeriodMillis: period}).RequestWith(ctx, c.client)
		if err != nil {
			return 0, err
		}
		return resp.ExpiryTimestamp, kerr.ErrorForCode(resp.ErrorCode)
	})
}

// withExpiryChange finds the token by its id. The requests name it by its secret,
// which must stay off the command line.
func withExpiryChange(cmd *cobra.Command, flags *adminFlags, periodFlag string, change expiryChange) *cobra.Command {
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return usagef("name one token by its id; 'klamm token list' shows them")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		period, err := periodMillis(cmd, periodFlag)
		if err != nil {
			return err
		}
		return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
			tokens, err := c.tokens(ctx)
			if err != nil {
				return err
			}
			i := slices.IndexFunc(tokens, func(t delegationToken) bool { return t.ID == args[0] })
			if i < 0 {
				// The argument is not repeated: users of Kafka's tool would give the secret.
				return fmt.Errorf("cannot %s the token: none that you may see has that id; 'klamm token list' shows them", cmd.Name())
			}
			token := tokens[i]
			if token.Expires, err = change(ctx, c, token.HMAC, period); err != nil {
				return c.tokenError(cmd.Name()+" token "+token.ID, err)
			}
			token.HMAC = nil
			return flags.report(cmd, token, "Token %s ends at %s.", token.ID, timeCell(&token.Expires))
		})
	}
	return cmd
}
