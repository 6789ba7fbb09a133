package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// delegationToken has its secret in JSON only where that is asked for.
type delegationToken struct {
	ID       string   `json:"token_id"`
	HMAC     []byte   `json:"hmac,omitempty"`
	Owner    string   `json:"owner"`
	Renewers []string `json:"renewers"`
	Issued   int64    `json:"issue_timestamp"`
	Expires  int64    `json:"expiry_timestamp"`
	Max      int64    `json:"max_timestamp"`
}

func newTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "token",
		SuggestFor: []string{"tokens", "delegation-token"},
		Short:      "Create, list, renew and expire delegation tokens",
		Long: `A delegation token logs in as its owner for a limited time, through SCRAM. To use
one, give --token-id, and its HMAC as the password.`,
		Example: `  klamm token create --user alice --max-life 1d
  klamm token list --user alice`,
	}
	flags := &adminFlags{}
	flags.register(cmd)
	cmd.AddCommand(newTokenCreateCommand(flags), newTokenListCommand(flags), newTokenRenewCommand(flags), newTokenExpireCommand(flags))
	return cmd
}

// periodMillis reads a flag such as 12h or 7d. It is -1 if not given, as in the protocol.
func periodMillis(cmd *cobra.Command, flag string) (int64, error) {
	if !cmd.Flags().Changed(flag) {
		return -1, nil
	}
	text := cmd.Flag(flag).Value.String()
	if period, ok := admin.ParseAge(text); ok && period.Milliseconds() > 0 {
		return period.Milliseconds(), nil
	}
	return 0, usagef("--%s takes a length of time such as 30m, 12h or 7d, not %q", flag, text)
}

func newTokenCreateCommand(flags *adminFlags) *cobra.Command {
	var (
		owner    string
		renewers []string
	)
	cmd := &cobra.Command{
		Use:        "create",
		SuggestFor: []string{"add", "new"},
		Short:      "Create a token, and print its secret",
		Example: `  klamm token create --user alice
  klamm token create --owner billing --renewer scheduler --max-life 7d --json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			req := kmsg.NewPtrCreateDelegationTokenRequest()
			if req.MaxLifetimeMillis, err = periodMillis(cmd, "max-life"); err != nil || cmd.Flags().Changed("owner") && owner == "" {
				return cmp.Or(err, notEmpty(cmd, "owner", owner))
			}
			if owner != "" {
				kind, name, _ := strings.Cut(principals([]string{owner})[0], ":")
				req.OwnerPrincipalType, req.OwnerPrincipalName = &kind, &name
			}
			for _, renewer := range principals(renewers) {
				kind, name, _ := strings.Cut(renewer, ":")
				req.Renewers = append(req.Renewers, kmsg.CreateDelegationTokenRequestRenewer{PrincipalType: kind, PrincipalName: name})
			}
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				resp, err := req.RequestWith(ctx, c.client)
				if err == nil {
					err = kerr.ErrorForCode(resp.ErrorCode)
				}
				if err != nil {
					return c.tokenError("create a token", err)
				}
				token := delegationToken{resp.TokenID, resp.HMAC, resp.PrincipalType + ":" + resp.PrincipalName, orEmpty(principals(renewers)),
					resp.IssueTimestamp, resp.ExpiryTimestamp, resp.MaxTimestamp}
				if flags.json {
					return writeJSON(cmd.OutOrStdout(), token)
				}
				t := newTable()
				t.row("ID:", token.ID)
				t.row("HMAC:", base64.StdEncoding.EncodeToString(token.HMAC))
				t.row("Owner:", token.Owner)
				t.row("Renewers:", strings.Join(token.Renewers, " "))
				t.row("Expires:", timeCell(&token.Expires))
				t.row("Renewable until:", timeCell(&token.Max))
				return t.write(cmd.OutOrStdout())
			})
		},
	}
	cmd.Flags().StringVar(&owner, "owner", "", "the `user` whom the token logs in as (default: you)")
	cmd.Flags().StringArrayVar(&renewers, "renewer", nil, "a `user` who may also renew and expire it")
	cmd.Flags().String("max-life", "", "the `time` after which it cannot be renewed, such as 7d (default: the brokers' limit)")
	return cmd
}

func newTokenListCommand(flags *adminFlags) *cobra.Command {
	var owners []string
	cmd := &cobra.Command{
		Use:        "list",
		SuggestFor: []string{"ls", "describe"},
		Short:      "List the tokens that you may see, without their secrets",
		Example: `  klamm token list
  klamm token list --owner billing --json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				tokens, err := c.tokens(ctx)
				if err != nil {
					return err
				}
				tokens = slices.DeleteFunc(tokens, func(t delegationToken) bool {
					return len(owners) > 0 && !slices.Contains(principals(owners), t.Owner)
				})
				table := newTable("ID", "OWNER", "RENEWERS", "ISSUED", "EXPIRES", "RENEWABLE-UNTIL")
				for i, t := range tokens {
					tokens[i].HMAC = nil
					table.row(t.ID, t.Owner, strings.Join(t.Renewers, " "), timeCell(&t.Issued), timeCell(&t.Expires), timeCell(&t.Max))
				}
				if flags.json {
					return writeJSON(cmd.OutOrStdout(), orEmpty(tokens))
				}
				return table.write(cmd.OutOrStdout())
			})
		},
	}
	cmd.Flags().StringArrayVar(&owners, "owner", nil, "only the tokens of this `user`")
	return cmd
}

func (c *cluster) tokens(ctx context.Context) (tokens []delegationToken, err error) {
	resp, err := kmsg.NewPtrDescribeDelegationTokenRequest().RequestWith(ctx, c.client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return nil, c.tokenError("list the tokens", err)
	}
	for _, d := range resp.TokenDetails {
		t := delegationToken{d.TokenID, d.HMAC, d.PrincipalType + ":" + d.PrincipalName, []string{}, d.IssueTimestamp, d.ExpiryTimestamp, d.MaxTimestamp}
		for _, r := range d.Renewers {
			t.Renewers = append(t.Renewers, r.PrincipalType+":"+r.PrincipalName)
		}
		tokens = append(tokens, t)
	}
	slices.SortFunc(tokens, func(a, b delegationToken) int {
		return cmp.Or(cmp.Compare(a.Issued, b.Issued), cmp.Compare(a.ID, b.ID))
	})
	return tokens, nil
}

// tokenError supplies the causes, since these responses carry no message.
func (c *cluster) tokenError(action string, err error) error {
	code, coded := errors.AsType[*kerr.Error](err)
	if !coded {
		return fmt.Errorf("cannot %s: %w", action, c.explainControl(err))
	}
	return fmt.Errorf("cannot %s: %w", action, admin.RefusalError{Code: code, Message: map[*kerr.Error]string{
		kerr.DelegationTokenAuthDisabled:        "the cluster has no tokens; set the same delegation.token.secret.key on every node",
		kerr.DelegationTokenRequestNotAllowed:   "that needs a login by SASL or a client certificate, and not by a token",
		kerr.DelegationTokenAuthorizationFailed: "a token for someone else needs an ACL: 'klamm acl add --operation create-tokens --user-principal OWNER'",
		kerr.DelegationTokenOwnerMismatch:       "only its owner, its requester and its renewers may",
		kerr.UnsupportedVersion:                 "the cluster's feature level is too low for tokens; run 'klamm cluster upgrade'",
	}[code]})
}
