package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// loss words, as a question, what a command line is about to destroy. names are
// its arguments. It returns "" if this use of the command destroys nothing.
type loss func(cmd *cobra.Command, names string) string

// losses lists the commands that destroy what their command line names. At a
// terminal they ask first. A script has said what it means by naming it.
//
// A command that works out for itself what to destroy shows that and calls
// confirm, so a script must give it --yes.
func losses() map[string]loss {
	always := func(question string) loss {
		return func(_ *cobra.Command, names string) string { return strings.Replace(question, "NAMES", names, 1) }
	}
	deleteGroup := func(cmd *cobra.Command, names string) string {
		if topic := cmd.Flag("topic"); topic.Changed {
			return "Delete the offsets of " + names + " in topic " + topic.Value.String()
		}
		return "Delete " + names + " with all offsets"
	}
	reset := func(cmd *cobra.Command, _ string) string {
		if !cmd.Flag("to").Changed && !cmd.Flag("shift").Changed {
			return "" // The command refuses that.
		}
		return "Move the offsets of " + cmd.Flags().Arg(0) + " (--dry-run shows where to)"
	}
	trimTopic := func(cmd *cobra.Command, name string) string {
		if partitions := cmd.Flag("partition"); partitions.Changed {
			name = "partitions " + partitions.Value.String() + " of " + name
		}
		return "Delete the records of " + name + " before " + cmd.Flag("before").Value.String()
	}
	return map[string]loss{
		"topic delete":       always("Delete NAMES with all records"),
		"topic trim":         trimTopic,
		"group delete":       deleteGroup,
		"group reset":        reset,
		"queue delete":       deleteGroup,
		"queue reset":        reset,
		"connect delete":     always("Delete NAMES with all settings"),
		"user delete":        always("Delete the password of NAMES"),
		"quota delete":       always("Delete the limits of NAMES"),
		"profile delete":     always("Delete profile NAMES"),
		"token expire":       always("End the token"), // Users of Kafka's tool would have given its secret.
		"txn abort":          always("Abort the transaction"),
		"quorum remove":      always("Take the vote of node NAMES away"),
		"cluster unregister": always("Make the cluster forget node NAMES"),
		"cluster upgrade":    always("Raise the feature level, which rules out the old release for good"),
		"partition elect": func(cmd *cobra.Command, _ string) string {
			if !isOn(cmd, "unclean") {
				return ""
			}
			return "Elect leaders that may lack acknowledged records"
		},
	}
}

// askBeforeLosses gives those commands their question, and --yes.
func askBeforeLosses(root *cobra.Command) {
	questions := losses()
	walkCommands(root, func(cmd *cobra.Command) {
		word, body := questions[shortPath(cmd)], cmd.RunE
		if word == nil {
			return
		}
		yes := cmd.Flags().BoolP("yes", "y", false, "go ahead without asking")
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			question := word(cmd, strings.Join(args, ", "))
			if question != "" && !*yes && !isOn(cmd, "dry-run") && isTerminal(cmd.InOrStdin()) && isTerminal(cmd.ErrOrStderr()) {
				if err := confirm(cmd, escape(question)); err != nil {
					return err
				}
			}
			return body(cmd, args)
		}
	})
}

// shortPath is a command's path without the program's name.
func shortPath(cmd *cobra.Command) string {
	_, path, _ := strings.Cut(cmd.CommandPath(), " ")
	return path
}

// isOn reports whether the command has such a switch, and it is on.
func isOn(cmd *cobra.Command, flag string) bool {
	on, err := cmd.Flags().GetBool(flag)
	return err == nil && on
}
