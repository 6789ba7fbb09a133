package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/connect/worker"
	"github.com/klamm-io/klamm/internal/config"
)

// connectorSource is a file of settings, and the flags that override it.
type connectorSource struct{ set []string }

func (s *connectorSource) register(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringArrayVarP(&s.set, "config", "c", nil, "connector setting as `key=value`; repeat for more, and give a secret as ${env:...} or ${file:...}")
	return cmd
}

func (s *connectorSource) read(files []string) (settings map[string]string, state string, err error) {
	pairs, err := parseKeyValues("config", s.set)
	switch settings = map[string]string{}; {
	case err != nil:
	case len(files) > 0:
		settings, state, err = worker.ReadConnector(files[0])
	case len(pairs) == 0:
		err = usagef("name a file of settings, or give them with -c key=value")
	}
	if err != nil {
		return nil, "", err
	}
	for _, pair := range pairs {
		settings[pair.key] = pair.value
	}
	return settings, state, nil
}

// showWritten leaves the config out of JSON, since it may hold passwords.
func (c *connectClient) showWritten(name, done, method, path string, body any) error {
	if _, err := c.call(method, path, body); err != nil {
		return err
	}
	if c.json {
		return writeJSON(c.cmd.OutOrStdout(), []string{name})
	}
	return writeTables(c.cmd.OutOrStdout(), sentence("%s connector %s.", done, name)...)
}

func newConnectCreateCommand(f *connectFlags) *cobra.Command {
	var source connectorSource
	var state string
	cmd := f.command(&cobra.Command{
		Use:   "create [FILE]",
		Short: "Create a connector",
		Long: `Create a connector. FILE holds properties, a JSON object of settings, or
{"name": ..., "config": {...}} as the REST API takes it.`,
		Example: `  klamm connect create orders-sink.json
  klamm connect create orders-sink.properties -c name=refunds-sink -c topics=refunds`,
		Args: atMost(1),
	}, func(c *connectClient, args []string) error {
		settings, filed, err := source.read(args)
		if err != nil {
			return err
		} else if settings["name"] == "" {
			return errors.New("the connector has no name; put one in the file, or give -c name=NAME")
		}
		return c.showWritten(settings["name"], "Created", http.MethodPost, "/connectors", struct {
			Name   string            `json:"name"`
			Config map[string]string `json:"config"`
			State  string            `json:"initial_state,omitempty"`
		}{settings["name"], settings, cmp.Or(state, filed)})
	})
	cmd.Flags().StringVar(&state, "state", "", "`state` to start in: running, paused or stopped (default running)")
	return source.register(cmd)
}

func newConnectUpdateCommand(f *connectFlags) *cobra.Command {
	var source connectorSource
	var unset []string
	cmd := f.command(&cobra.Command{
		Use:   "update CONNECTOR [FILE]",
		Short: "Change a connector's settings",
		Long: `Change a connector's settings, and restart its tasks with them. FILE replaces
them all, and creates the connector if there is none.`,
		Example: `  klamm connect update orders-sink -c tasks.max=4 --delete-config transforms
  klamm connect update orders-sink orders-sink.json`,
		Args: cobra.MatchAll(atMost(2), func(cmd *cobra.Command, args []string) error {
			return connectorArgs(cmd, args[:min(len(args), 1)])
		}),
	}, func(c *connectClient, args []string) (err error) {
		var settings map[string]string
		if len(args) > 1 || len(source.set) > 0 || len(unset) == 0 {
			if settings, _, err = source.read(args[1:]); err != nil {
				return err
			}
		}
		body, method := map[string]*string{}, http.MethodPatch
		for name, value := range settings {
			body[name] = &value
		}
		for _, name := range unset {
			body[name] = nil
		}
		if len(args) > 1 {
			method = http.MethodPut
			maps.DeleteFunc(body, func(_ string, value *string) bool { return value == nil })
		}
		return c.showWritten(args[0], "Updated", method, connectorPath(args[0], "/config"), body)
	})
	cmd.Flags().StringSliceVar(&unset, "delete-config", nil, "return the setting `key` to its default; repeat for more")
	return source.register(cmd)
}

func newConnectConfigCommand(f *connectFlags) *cobra.Command {
	return f.command(&cobra.Command{
		Use:   "config CONNECTOR",
		Short: "Show a connector's settings",
		Long: `Show a connector's settings as they were given. The table hides passwords.
--json does not, so that its output can go to 'klamm connect update'.`,
		Example: "  klamm connect config orders-sink",
		Args:    oneConnector,
	}, func(c *connectClient, args []string) error {
		_, err := showReply(c, http.MethodGet, connectorPath(args[0], "/config"), nil, func(settings map[string]string) []*table {
			t := newTable("SETTING", "VALUE")
			for _, name := range slices.Sorted(maps.Keys(settings)) {
				t.row(name, hideSecret(name, settings[name]))
			}
			return []*table{t}
		})
		return err
	})
}

// hideSecret shows a placeholder, and hides the whole of a URL that has a password in it.
func hideSecret(name, value string) string {
	placeholder := regexp.MustCompile(`^(\$\{[^}]*\})?$`)
	if !placeholder.MatchString(value) && (config.LooksSecret(name) || regexp.MustCompile(`(?i)password=|authorization:|://[^/]*:.*@`).MatchString(value)) {
		return "(hidden)"
	}
	return value
}

func newConnectValidateCommand(f *connectFlags) *cobra.Command {
	type validation struct {
		Faults  int `json:"error_count"`
		Configs []struct {
			Value struct {
				Name   string
				Errors []string
			}
		}
	}
	var source connectorSource
	return source.register(f.command(&cobra.Command{
		Use:     "validate [FILE]",
		Short:   "Have a worker check a connector's settings, and change nothing",
		Example: "  klamm connect validate orders-sink.json",
		Args:    atMost(1),
	}, func(c *connectClient, args []string) error {
		settings, _, err := source.read(args)
		if err != nil {
			return err
		} else if settings["connector.class"] == "" {
			return errors.New("connector.class is not set; 'klamm connect plugins' lists the classes")
		}
		path := "/connector-plugins/" + pathSegment(settings["connector.class"]) + "/config/validate"
		result, err := showReply(c, http.MethodPut, path, settings, func(v validation) []*table {
			if v.Faults == 0 {
				return sentence("The settings are valid.")
			}
			t := newTable("SETTING", "FAULT")
			for _, setting := range v.Configs {
				for _, fault := range setting.Value.Errors {
					t.row(setting.Value.Name, fault)
				}
			}
			return []*table{t}
		})
		if err == nil && result.Faults > 0 {
			err = fmt.Errorf("the settings have %s", counted(result.Faults, "fault"))
		}
		return err
	}))
}
