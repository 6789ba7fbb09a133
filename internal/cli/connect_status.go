package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// connectState is that of a connector or a task.
type connectState struct {
	ID     int    `json:"id"`
	State  string `json:"state"`
	Worker string `json:"worker_id"`
	Trace  string `json:"trace"`
}

type connectorStatus struct {
	Type      string         `json:"type"`
	Connector connectState   `json:"connector"`
	Tasks     []connectState `json:"tasks"`
}

// taskSummary is as in "2 running, 1 failed". A task that runs but has a trace is waiting out a fault.
func (s connectorStatus) taskSummary() string {
	counts := map[string]int{}
	for _, task := range s.Tasks {
		if task.State == "RUNNING" && task.Trace != "" {
			task.State = "retrying"
		}
		counts[strings.ToLower(task.State)]++
	}
	var parts []string
	for _, state := range slices.Backward(slices.Sorted(maps.Keys(counts))) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
	}
	return strings.Join(parts, ", ")
}

func newConnectListCommand(f *connectFlags) *cobra.Command {
	type expanded struct {
		Status connectorStatus
		Info   struct{ Config map[string]string }
	}
	return f.command(&cobra.Command{
		Use: "list", SuggestFor: []string{"ls"}, Short: "List connectors with their states", Example: "  klamm connect list", Args: noArgs,
	}, func(c *connectClient, _ []string) error {
		path := "/connectors?expand=status"
		if !c.json { // Configs may hold passwords, which a listing must not print.
			path += "&expand=info"
		}
		_, err := showReply(c, http.MethodGet, path, nil, func(all map[string]expanded) []*table {
			t := newTable("CONNECTOR", "TYPE", "STATE", "TASKS", "CLASS")
			for _, name := range slices.Sorted(maps.Keys(all)) {
				s := all[name].Status
				t.row(name, s.Type, s.Connector.State, s.taskSummary(), all[name].Info.Config["connector.class"])
			}
			return []*table{t}
		})
		return err
	})
}

func newConnectStatusCommand(f *connectFlags) *cobra.Command {
	return f.command(&cobra.Command{
		Use:        "status CONNECTOR",
		SuggestFor: []string{"describe"},
		Short:      "Show the state of a connector and its tasks, and why any has failed",
		Example:    "  klamm connect status orders-sink",
		Args:       oneConnector,
	}, func(c *connectClient, args []string) error {
		_, err := showReply(c, http.MethodGet, connectorPath(args[0], "/status"), nil, func(s connectorStatus) []*table {
			t := newTable("PART", "STATE", "WORKER", "CAUSE")
			row := func(part string, state connectState) {
				cause, _, _ := strings.Cut(state.Trace, "\n\tat ") // A Java worker's stack follows.
				t.row(part, state.State, state.Worker, strings.ReplaceAll(cause, "\n", "; "))
			}
			row("connector", s.Connector)
			for _, task := range s.Tasks {
				row("task "+strconv.Itoa(task.ID), task)
			}
			t.dropIfEmpty("CAUSE")
			return []*table{t}
		})
		return err
	})
}

func newConnectPluginsCommand(f *connectFlags) *cobra.Command {
	return f.command(&cobra.Command{
		Use:   "plugins [CLASS]",
		Short: "List a worker's connectors, converters and transforms, or the settings of one",
		Example: `  klamm connect plugins
  klamm connect plugins FileStreamSink`,
		Args: atMost(1),
	}, func(c *connectClient, args []string) error {
		if len(args) == 0 {
			_, err := showReply(c, http.MethodGet, "/connector-plugins?connectorsOnly=false", nil, func(all []struct{ Class, Type string }) []*table {
				t := newTable("TYPE", "CLASS")
				for _, p := range all {
					t.row(p.Type, p.Class)
				}
				return []*table{t}
			})
			return err
		}
		type setting struct {
			Name, Type, Documentation string
			Required                  bool
			Default                   string `json:"default_value"`
		}
		_, err := showReply(c, http.MethodGet, "/connector-plugins/"+pathSegment(args[0])+"/config", nil, func(all []setting) []*table {
			t := newTable("SETTING", "TYPE", "DEFAULT", "MEANING")
			for _, s := range all {
				if s.Required {
					s.Default = cmp.Or(s.Default, "(required)")
				}
				t.row(s.Name, strings.ToLower(s.Type), s.Default, s.Documentation)
			}
			return []*table{t}
		})
		return err
	})
}
