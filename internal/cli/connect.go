package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"
)

func newConnectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "connect",
		SuggestFor: []string{"connector", "connectors"},
		Short:      "Run and manage connectors to other systems",
		Example: `  klamm connect serve worker.properties
  klamm connect create orders-sink.json
  klamm connect status orders-sink`,
	}
	f := &connectFlags{}
	cmd.AddCommand(newConnectServeCommand(), newConnectListCommand(f), newConnectStatusCommand(f), newConnectPluginsCommand(f),
		newConnectCreateCommand(f), newConnectConfigCommand(f), newConnectUpdateCommand(f), newConnectValidateCommand(f),
		newConnectRestartCommand(f), newConnectOffsetsCommand(f),
		newConnectActionCommand(f, "delete", "Deleted", "Delete connectors, keeping their offsets"),
		newConnectActionCommand(f, "pause", "Paused", "Pause connectors, keeping their tasks"),
		newConnectActionCommand(f, "resume", "Resumed", "Resume paused or stopped connectors"),
		newConnectActionCommand(f, "stop", "Stopped", "Stop connectors and end their tasks, so that offsets can be changed"))
	return cmd
}

func connectorArgs(_ *cobra.Command, args []string) error {
	return distinctNames("connector", "connector name", args)
}

func oneConnector(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("name one connector; %q is a second", args[1])
	}
	return connectorArgs(cmd, args)
}

func newConnectActionCommand(f *connectFlags, verb, done, short string) *cobra.Command {
	method, rest := http.MethodPut, "/"+verb
	if verb == "delete" {
		method, rest = http.MethodDelete, ""
	}
	return f.command(&cobra.Command{
		Use: verb + " CONNECTOR...", Short: short, Example: "  klamm connect " + verb + " orders-sink", Args: connectorArgs,
	}, func(c *connectClient, names []string) error { return c.each(names, method, rest, done) })
}

// each goes on after a failure, and prints the names for which the call succeeded.
func (c *connectClient) each(names []string, method, rest, done string) error {
	var errs []error
	succeeded := []string{}
	for _, name := range names {
		if _, err := c.call(method, connectorPath(name, rest), nil); err != nil {
			errs = append(errs, err)
		} else if succeeded = append(succeeded, name); !c.json {
			errs = append(errs, writeTables(c.cmd.OutOrStdout(), sentence("%s connector %s.", done, name)...))
		}
	}
	if c.json {
		errs = append(errs, writeJSON(c.cmd.OutOrStdout(), succeeded))
	}
	return errors.Join(errs...)
}

func newConnectRestartCommand(f *connectFlags) *cobra.Command {
	var failed bool
	var task uint16
	cmd := f.command(&cobra.Command{
		Use:   "restart CONNECTOR...",
		Short: "Restart connectors and their tasks",
		Example: `  klamm connect restart orders-sink --failed
  klamm connect restart orders-sink --task 0`,
		Args: connectorArgs,
	}, func(c *connectClient, names []string) error {
		if err := exclusive(c.cmd, "task", "failed"); err != nil {
			return err
		}
		if c.cmd.Flags().Changed("task") {
			return c.each(names, http.MethodPost, fmt.Sprintf("/tasks/%d/restart", task), fmt.Sprintf("Restarted task %d of", task))
		}
		return c.each(names, http.MethodPost, "/restart?includeTasks=true&onlyFailed="+strconv.FormatBool(failed), "Restarting")
	})
	cmd.Flags().BoolVar(&failed, "failed", false, "restart only what has failed")
	cmd.Flags().Uint16Var(&task, "task", 0, "restart only the task with this `number`")
	return cmd
}
