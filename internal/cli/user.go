package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/admin"
)

// The bounds that brokers put on SCRAM's iterations.
const (
	minIterations = 4096
	maxIterations = 16384
)

// credential is a user's password for one mechanism.
type credential struct {
	User       string `json:"user"`
	Mechanism  string `json:"mechanism"`
	Iterations int32  `json:"iterations"`
}

func newUserCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "user",
		SuggestFor: []string{"users", "scram", "password"},
		Short:      "List, set and delete the users that log in with SCRAM",
		Example: `  klamm user set alice
  klamm user list
  klamm user delete alice`,
	}
	flags := &adminFlags{}
	flags.register(cmd)
	cmd.AddCommand(newUserListCommand(flags), newUserSetCommand(flags), newUserDeleteCommand(flags))
	return cmd
}

func userArgs(_ *cobra.Command, args []string) error { return distinctNames("user", "user name", args) }

func newUserListCommand(flags *adminFlags) *cobra.Command {
	return &cobra.Command{
		Use:        "list",
		SuggestFor: []string{"ls", "describe"},
		Short:      "List users and their mechanisms",
		Example:    `  klamm user list --json`,
		Args:       noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				credentials, err := c.credentials(ctx)
				if err != nil {
					return err
				}
				if flags.json {
					return writeJSON(cmd.OutOrStdout(), orEmpty(credentials))
				}
				t := newTable("USER", "MECHANISM", "ITERATIONS")
				for _, c := range credentials {
					t.row(c.User, c.Mechanism, strconv.Itoa(int(c.Iterations)))
				}
				return t.write(cmd.OutOrStdout())
			})
		},
	}
}

func (c *cluster) credentials(ctx context.Context) (credentials []credential, err error) {
	users, err := c.admin.DescribeUserSCRAMs(ctx)
	for _, user := range users.Sorted() {
		err = cmp.Or(err, admin.WithMessage(user.Err, user.ErrMessage))
		slices.SortFunc(user.CredInfos, func(a, b kadm.CredInfo) int { return cmp.Compare(a.Mechanism, b.Mechanism) })
		for _, info := range user.CredInfos {
			credentials = append(credentials, credential{user.User, info.Mechanism.String(), info.Iterations})
		}
	}
	return credentials, c.adminError("list the users", "DESCRIBE", err)
}

// scramMechanisms reads --mechanism, and returns both if it is not given.
func scramMechanisms(cmd *cobra.Command, name string) ([]kadm.ScramMechanism, error) {
	both := []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512}
	if !cmd.Flags().Changed("mechanism") {
		return both, nil
	}
	return slices.DeleteFunc(both, func(m kadm.ScramMechanism) bool { return !strings.EqualFold(m.String(), name) }),
		oneOf("mechanism", []string{name}, kadm.ScramSha256.String(), kadm.ScramSha512.String())
}

func newUserSetCommand(flags *adminFlags) *cobra.Command {
	var (
		mechanism  string
		iterations int
		password   = secretSource{flag: "new-password-file", variable: "KLAMM_NEW_PASSWORD", twice: true}
	)
	cmd := &cobra.Command{
		Use:        "set USER",
		SuggestFor: []string{"add", "create", "alter"},
		Short:      "Create a user, or change a password",
		Long: `Create a user, or change a password, for both SCRAM mechanisms. The password comes
from --new-password-file, from KLAMM_NEW_PASSWORD, or else from a prompt. It is
salted here, and never sent. Connections that have logged in stay open.`,
		Example: `  klamm user set alice
  klamm user set billing --new-password-file /run/secrets/billing --mechanism SCRAM-SHA-512`,
		Args: cobra.MatchAll(userArgs, atMost(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			user := args[0]
			mechanisms, err := scramMechanisms(cmd, mechanism)
			if err = cmp.Or(err, between("iterations", iterations, minIterations, maxIterations), notEmpty(cmd, password.flag, password.path)); err != nil {
				return err
			}
			password.prompt = "New password of " + user
			secret, err := password.read(cmd)
			if err != nil {
				return err
			}
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				var set []credential
				var names []string
				for _, m := range flags.loginLast(mechanisms) {
					upsert := kadm.UpsertSCRAM{User: user, Mechanism: m, Iterations: int32(iterations), Password: secret}
					if err := c.alterUser(ctx, user, nil, []kadm.UpsertSCRAM{upsert}); err != nil {
						if err = c.adminError(fmt.Sprintf("set the %s password of user %q", m, user), "ALTER", err); len(set) > 0 {
							err = fmt.Errorf("%w; that for %s is set", err, names[0])
						}
						return err
					}
					set, names = append(set, credential{user, m.String(), upsert.Iterations}), append(names, m.String())
				}
				return flags.report(cmd, set, "Set the password of user %s for %s.", user, strings.Join(names, " and "))
			})
		},
	}
	cmd.Flags().StringVar(&password.path, password.flag, "", "read the user's password from this `file`, or - for standard input")
	cmd.Flags().StringVar(&mechanism, "mechanism", "", "only SCRAM-SHA-256 or SCRAM-SHA-512")
	cmd.Flags().IntVar(&iterations, "iterations", minIterations, "rounds of hashing, up to 16384")
	return cmd
}

// loginLast moves the mechanism of the command's own login to the end, so that
// users who change their own password can still connect for the other.
func (f *adminFlags) loginLast(mechanisms []kadm.ScramMechanism) []kadm.ScramMechanism {
	if mechanisms[0].String() == f.security.resolved.client.SASL.Name {
		return append(slices.Clone(mechanisms[1:]), mechanisms[0])
	}
	return mechanisms
}

// alterUser makes one change, as a request may name a user only once.
func (c *cluster) alterUser(ctx context.Context, user string, deletion []kadm.DeleteSCRAM, upsert []kadm.UpsertSCRAM) error {
	results, err := c.admin.AlterUserSCRAMs(ctx, deletion, upsert)
	result, answered := results[user]
	if !answered {
		return admin.Unanswered(err)
	}
	return admin.WithMessage(result.Err, result.ErrMessage)
}

func newUserDeleteCommand(flags *adminFlags) *cobra.Command {
	var (
		mechanism string
		ifExists  bool
	)
	type outcome struct {
		User    string   `json:"user"`
		Deleted []string `json:"deleted"`
	}
	cmd := &cobra.Command{
		Use:        "delete USER",
		SuggestFor: []string{"rm", "remove"},
		Short:      "Delete a user's passwords",
		Long: `Delete a user's passwords. The user's ACLs, quotas and delegation tokens stay, and
so do connections that have logged in.`,
		Example: `  klamm user delete alice
  klamm user delete billing --mechanism SCRAM-SHA-256 --if-exists`,
		Args: cobra.MatchAll(userArgs, atMost(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			mechanisms, err := scramMechanisms(cmd, mechanism)
			if err != nil {
				return err
			}
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				o := outcome{args[0], []string{}}
				for _, m := range flags.loginLast(mechanisms) {
					if err := c.alterUser(ctx, o.User, []kadm.DeleteSCRAM{{User: o.User, Mechanism: m}}, nil); err == nil {
						o.Deleted = append(o.Deleted, m.String())
					} else if !errors.Is(err, kerr.ResourceNotFound) {
						return c.adminError(fmt.Sprintf("delete the %s password of user %q", m, o.User), "ALTER", err)
					}
				}
				switch {
				case len(o.Deleted) > 0:
					return flags.report(cmd, o, "Deleted the password of user %s for %s.", o.User, strings.Join(o.Deleted, " and "))
				case ifExists:
					return flags.report(cmd, o, "User %s has no password to delete.", o.User)
				}
				return fmt.Errorf("user %q has no password to delete; 'klamm user list' shows those who do", o.User)
			})
		},
	}
	cmd.Flags().StringVar(&mechanism, "mechanism", "", "only SCRAM-SHA-256 or SCRAM-SHA-512")
	cmd.Flags().BoolVar(&ifExists, "if-exists", false, "succeed even if there is nothing to delete")
	return cmd
}
