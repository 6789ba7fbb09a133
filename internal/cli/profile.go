package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/config"
)

const hiddenValue = "(hidden)"

// profileView is a profile without its secrets.
type profileView struct {
	Name       string            `json:"name"`
	Default    bool              `json:"default"`
	Path       string            `json:"path"`
	User       string            `json:"user"`
	Properties map[string]string `json:"properties"`
}

func newProfileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "profile",
		SuggestFor: []string{"profiles", "context", "login"},
		Short:      "Save how to connect to a cluster, under a name",
		Long: `A profile is a Kafka client's properties file in your configuration directory.

A command reads one such file: that of --command-config or --profile, or else of
KLAMM_PROFILE, or else of 'klamm profile use'. Its flags win over the file.`,
		Example: `  klamm profile set prod -b kafka-1:9093 --tls-ca ca.pem --user alice
  klamm topic list --profile prod
  klamm profile use prod`,
	}
	out := &outputFlags{}
	out.register(cmd)
	cmd.AddCommand(newProfileListCommand(out), newProfileShowCommand(out), newProfileSetCommand(out), newProfileDeleteCommand(out), newProfileUseCommand(out))
	return cmd
}

func profileArg(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("name one profile; 'klamm profile list' shows them")
	}
	return nil
}

func viewProfile(name string) (profileView, error) {
	p, err := readProfile(name)
	if err != nil {
		return profileView{}, err
	}
	// These have passed already.
	path, _ := profilePath(name)
	jaas, _ := config.ParseClientJAAS(p[jaasKey])
	user := cmp.Or(jaas.Options["username"], jaas.Options["principal"], p[oauthIDKey], jaas.Options["clientId"])
	// Unknown keys are left out whole: a stray line of a file may be a secret itself.
	maps.DeleteFunc(p, func(key, _ string) bool { return !config.IsClientKey(key) })
	for key := range p {
		if config.IsClientSecret(key) {
			p[key] = hiddenValue
		}
	}
	chosen, err := defaultProfile()
	return profileView{name, name == chosen, path, user, p}, err
}

func newProfileListCommand(out *outputFlags) *cobra.Command {
	return &cobra.Command{
		Use: "list", SuggestFor: []string{"ls"}, Short: "List profiles", Example: `  klamm profile list`, Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := profileDir()
			if err != nil {
				return err
			}
			files, err := os.ReadDir(dir)
			if errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
			var views []profileView
			t := newTable("NAME", "DEFAULT", "BROKERS", "PROTOCOL", "MECHANISM", "USER")
			for _, file := range files {
				name, isProfile := strings.CutSuffix(file.Name(), profileSuffix)
				if !isProfile {
					continue
				}
				v, fault := viewProfile(name)
				if err = errors.Join(err, fault); fault == nil {
					views = append(views, v)
					t.row(name, map[bool]string{true: "yes"}[v.Default], v.Properties[config.BootstrapServersKey], v.Properties[protocolKey], v.Properties[mechanismKey], v.User)
				}
			}
			if out.json {
				return cmp.Or(err, writeJSON(cmd.OutOrStdout(), orEmpty(views)))
			}
			return cmp.Or(err, t.write(cmd.OutOrStdout()))
		},
	}
}

func newProfileShowCommand(out *outputFlags) *cobra.Command {
	return &cobra.Command{
		Use: "show PROFILE", SuggestFor: []string{"describe", "get"}, Short: "Print a profile, without its secrets", Example: `  klamm profile show prod`, Args: profileArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			v, err := viewProfile(args[0])
			if err != nil {
				return err
			}
			if out.json {
				return writeJSON(cmd.OutOrStdout(), v)
			}
			heading, t := newTable(), newTable("KEY", "VALUE")
			heading.row("File:", v.Path)
			heading.row("User:", v.User)
			for _, key := range slices.Sorted(maps.Keys(v.Properties)) {
				t.row(key, v.Properties[key])
			}
			return writeTables(cmd.OutOrStdout(), heading, t)
		},
	}
}

func newProfileSetCommand(out *outputFlags) *cobra.Command {
	var (
		f          clusterFlags
		noPassword bool
	)
	cmd := &cobra.Command{
		Use:        "set PROFILE",
		SuggestFor: []string{"add", "create", "save"},
		Short:      "Create or change a profile",
		Long: `Save the connection flags in a profile, over what it holds. With --command-config or
--profile, start from a copy of that instead. The password is saved in clear, in a
file that only you can read; with --no-password, each command asks for it.`,
		Example: `  klamm profile set prod -b kafka-1:9093 --tls-ca ca.pem --user alice
  klamm profile set staging --command-config client.properties --no-password`,
		Args: profileArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := profilePath(args[0])
			if err = cmp.Or(err, f.security.check(), exclusive(cmd, "no-password", "password-file")); err != nil {
				return err
			}
			p, err := f.editProfile(args[0], !noPassword)
			if err != nil {
				return err
			}
			text, err := config.FormatProperties(p)
			if err == nil {
				err = writePrivate(path, text)
			}
			if err != nil {
				return err
			}
			v, err := viewProfile(args[0])
			if err != nil {
				return err
			}
			return out.report(cmd, v, "Saved profile %s in %s.", v.Name, v.Path)
		},
	}
	f.registerAddress(cmd)
	cmd.Flags().BoolVar(&noPassword, "no-password", false, "leave out the SASL password or client secret")
	return cmd
}

// editProfile returns what the profile is to hold.
func (f *clusterFlags) editProfile(name string, withPassword bool) (p clientProperties, err error) {
	if s := &f.security; s.file != "" || s.profile != "" {
		p, _, err = s.chooseFile(false)
	} else if p, err = readProfile(name); errors.Is(err, missingProfileError{name}) {
		p, err = clientProperties{}, nil
	}
	if err != nil {
		return nil, err
	}
	for key, value := range p {
		if config.IsClientKey(key) && value != "" && (strings.HasSuffix(key, ".location") || strings.HasSuffix(key, ".file")) {
			p[key] = absolute(value)
		}
	}
	if f.security.given("brokers") {
		seeds, err := f.seeds("")
		if err != nil {
			return nil, err
		}
		p[config.BootstrapServersKey] = strings.Join(seeds, ",")
	}
	if err := f.security.apply(p, withPassword); err != nil {
		return nil, err
	}
	_, err = config.ParseClient(p)
	return p, err
}

func newProfileDeleteCommand(out *outputFlags) *cobra.Command {
	return &cobra.Command{
		Use: "delete PROFILE", SuggestFor: []string{"rm", "remove"}, Short: "Delete a profile", Example: `  klamm profile delete staging`, Args: profileArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := profilePath(args[0])
			if err != nil {
				return err
			}
			if chosen, _ := defaultProfile(); chosen == args[0] {
				if err := setDefaultProfile(""); err != nil {
					return err
				}
			}
			if err := os.Remove(path); errors.Is(err, fs.ErrNotExist) {
				return missingProfileError{args[0]}
			} else if err != nil {
				return err
			}
			return out.report(cmd, map[string]string{"deleted": args[0]}, "Deleted profile %s.", args[0])
		},
	}
}

func newProfileUseCommand(out *outputFlags) *cobra.Command {
	var none bool
	cmd := &cobra.Command{
		Use:   "use {PROFILE | --none}",
		Short: "Choose the profile of commands that name none",
		Long: `Choose the profile of commands that name none. If it names brokers, a command that
names its own does without it, so that a password goes to no other cluster unasked.`,
		Example: `  klamm profile use prod
  klamm profile use --none`,
		Args: atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := ""
			if none == (len(args) == 1) {
				return usagef("either name one profile, or give --none")
			}
			if !none {
				name = args[0]
				if _, err := readProfile(name); err != nil {
					return err
				}
			}
			if err := setDefaultProfile(name); err != nil {
				return err
			}
			return out.report(cmd, map[string]*string{"default": unlessEmpty(name)}, "The default profile is %s.", cmp.Or(name, "unset"))
		},
	}
	cmd.Flags().BoolVar(&none, "none", false, "have no default profile")
	return cmd
}
