package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// explainFlagError says what was probably meant, in place of the words of Go's parsers.
func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		// Flags are parsed first, so a misspelt command would pass for a fault of its flags.
		if cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
			return rejectUnknownSubcommand(cmd, cmd.Flags().Args())
		}
		if slices.Contains([]string{"b", "brokers"}, unknown.GetSpecifiedName()) && cmd.Flag("url") != nil {
			return fmt.Errorf("%w; this command calls a worker, which --url names", err)
		}
		if unknown.GetSpecifiedShortnames() != "" {
			return err
		}
		if meant := similarFlag(cmd, unknown.GetSpecifiedName()); meant != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, meant)
		}
		if words, _ := placeholders(cmd); slices.Contains(words, strings.ToUpper(unknown.GetSpecifiedName())) {
			return fmt.Errorf("%w; give that as an argument: %s", err, synopsis(cmd))
		}
	}
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	flag := invalid.GetFlag()
	var wanted string
	switch kind := flag.Value.Type(); {
	case strings.HasSuffix(err.Error(), "out of range"):
		return fmt.Errorf("--%s: %s is out of range", flag.Name, invalid.GetValue())
	case kind == "duration":
		wanted = "a time with its unit, such as 500ms, 30s, 15m or 2h"
	case kind == "bool":
		wanted = "true, false or no value"
	case strings.Contains(kind, "int") && strings.HasSuffix(kind, "Slice"):
		wanted = "whole numbers, separated by commas"
	case strings.Contains(kind, "int"):
		wanted = "a whole number"
	default:
		return err
	}
	return fmt.Errorf("--%s takes %s, not %q", flag.Name, wanted, invalid.GetValue())
}

// similarFlag returns the flag of cmd that a misspelling, or a flag of Kafka's tools, stands for.
func similarFlag(cmd *cobra.Command, name string) string {
	ours := map[string]string{
		"bootstrap-server": "brokers", "bootstrap-servers": "brokers", "broker-list": "brokers",
		"replication-factor": "replicas", "add-config": "config", "from-beginning": "from", "offset": "from", "max-messages": "count",
		"isolation-level": "isolation", "shift-by": "shift", "to-earliest": "to", "to-latest": "to", "to-offset": "to", "to-datetime": "to",
		"consumer.config": "command-config", "producer.config": "command-config", "reassignment-json-file": "file", "force": "yes",
	}[name]
	if cmd.Flags().Lookup(ours) != nil {
		return ours
	}
	// Cobra measures likeness only between commands.
	names := &cobra.Command{SuggestionsMinimumDistance: min(2, len(name)/3)}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names.AddCommand(&cobra.Command{Use: flag.Name, RunE: showHelp}) })
	if similar := names.SuggestionsFor(name); len(similar) > 0 {
		return similar[0]
	}
	return ""
}
