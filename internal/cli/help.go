package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// writeUsage is cobra's page, with the connection flags in a section of their own.
func writeUsage(cmd *cobra.Command) error {
	var page, commands strings.Builder
	section := func(title, body string) {
		if body = strings.TrimRight(body, "\n"); body != "" {
			page.WriteString(title + ":\n" + body + "\n\n")
		}
	}
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() || child.Name() == "help" {
			_, _ = fmt.Fprintf(&commands, "  %-*s %s\n", child.NamePadding(), child.Name(), child.Short)
		}
	}
	own, connection := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, set := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		set.VisitAll(func(flag *pflag.Flag) {
			if _, grouped := flag.Annotations[connectionGroup]; grouped {
				connection.AddFlag(flag)
			} else {
				own.AddFlag(flag)
			}
		})
	}
	line := cmd.UseLine()
	if cmd.HasAvailableSubCommands() {
		line = cmd.CommandPath() + " [command]"
	}
	section("Usage", "  "+line)
	section("Examples", cmd.Example)
	section("Available Commands", commands.String())
	section("Flags", own.FlagUsages())
	section("Connection Flags", connection.FlagUsages())
	if cmd.HasAvailableSubCommands() {
		page.WriteString(`Use "` + line + ` --help" for more information about a command.`)
	}
	_, err := fmt.Fprintln(cmd.OutOrStderr(), strings.TrimRight(page.String(), "\n"))
	return err
}
