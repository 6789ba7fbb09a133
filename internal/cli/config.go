package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/config"
)

type configReport struct {
	Settings []settingReport `json:"settings"`
	Notices  []string        `json:"notices"`
}

type settingReport struct {
	Key string `json:"key"`
	// Value is null for a secret, and for a key that has none.
	Value  *string       `json:"value"`
	Secret bool          `json:"secret"`
	Source string        `json:"source"`
	Status config.Status `json:"status"`

	set bool
}

func newConfigCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "config", Short: "Work with a node's settings", Example: "  klamm config check server.properties"}
	cmd.AddCommand(newConfigCheckCommand())
	return cmd
}

func newConfigCheckCommand() *cobra.Command {
	var (
		all, asJSON bool
		pairs       []string
	)
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Print the settings that a properties file gives, or its faults",
		Long: `Read a properties file, KAFKA_ variables and overrides as "klamm serve" does, and
print each setting with its source. Dynamic settings, which a cluster stores, are
not shown. If the node would refuse the settings, print every fault and fail.`,
		Example: `  klamm config check server.properties
  klamm config check server.properties --override num.partitions=3 --json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usagef("name one properties file")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return usagef("the file name is empty")
			}
			overrides, err := parseOverrides(pairs)
			if err != nil {
				return err
			}
			static, err := config.Load(config.Sources{File: args[0], Env: os.Environ(), Overrides: overrides})
			if err != nil {
				return err
			}
			report := newConfigReport(static, all)
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), report)
			}
			return report.write(cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "also show the defaults of keys that have no effect")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringArrayVar(&pairs, "override", nil, "set `key=value` over the file; repeat for more")
	return cmd
}

// parseOverrides reads the values of --override flags.
func parseOverrides(pairs []string) ([]config.Override, error) {
	overrides := make([]config.Override, len(pairs))
	for i, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return nil, usagef("--override %q must have the form key=value", pair)
		}
		overrides[i] = config.Override{Key: key, Value: value, Origin: "--override"}
	}
	return overrides, nil
}

func newConfigReport(static *config.Static, all bool) configReport {
	// Scripts get an empty list, not null, when there are no notices.
	report := configReport{Notices: append([]string{}, static.Notices()...)}
	for _, s := range static.Effective() {
		if all || s.Set || s.Status == config.StatusHonoured {
			report.Settings = append(report.Settings, settingReport{
				Key: s.Name, Value: s.Value, Secret: s.Sensitive, Source: s.Origin, Status: s.Status, set: s.Set,
			})
		}
	}
	return report
}

func (r configReport) write(w io.Writer) error {
	// Values come last because a few are long enough to push the rest off the screen.
	t := newTable("KEY", "SOURCE", "VALUE")
	for _, s := range r.Settings {
		t.row(s.Key, s.Source, s.describeValue())
	}
	if err := t.write(w); err != nil {
		return err
	}
	separator := "\n"
	for _, notice := range r.Notices {
		if _, err := fmt.Fprintf(w, "%snotice: %s\n", separator, escape(notice)); err != nil {
			return err
		}
		separator = ""
	}
	return nil
}

func (s settingReport) describeValue() string {
	var text string
	switch {
	case s.Secret && s.set:
		text = "(hidden)"
	case s.Value == nil:
		text = "(unset)"
	case *s.Value == "":
		text = "(empty)"
	default:
		text = *s.Value
	}
	// A refused key that got this far has its default, so it asks for nothing.
	if s.Status == config.StatusIgnored {
		text += "  [" + string(s.Status) + "]"
	}
	return text
}
