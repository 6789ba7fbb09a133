package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/klamm-io/klamm/internal/admin"
)

// completionTimeout is all that a cluster that is down may cost a press of the tab key.
const completionTimeout = time.Second

// completer is how one kind of argument or flag value is completed.
type completer struct {
	// list is nil for a kind that the shell completes, or that is free text.
	list      func(ctx context.Context, cmd *cobra.Command, args []string) []string
	directive cobra.ShellCompDirective
}

func fromList(list func(context.Context, *cobra.Command, []string) []string) completer {
	return completer{list, cobra.ShellCompDirectiveNoFileComp}
}

func fromChoices(choices ...string) completer {
	return fromList(func(context.Context, *cobra.Command, []string) []string { return slices.Clone(choices) })
}

// argumentCompleters has every word that stands for an argument in a usage line.
func argumentCompleters() map[string]completer {
	files, dirs := completer{}, completer{directive: cobra.ShellCompDirectiveFilterDirs}
	who := fromChoices("user=", "client-id=", "ip=", "default-user", "default-client-id", "default-ip")
	who.directive |= cobra.ShellCompDirectiveNoSpace
	return map[string]completer{
		"TOPIC": fromCluster(topicNames), "GROUP": fromCluster(groupNames()), "QUEUE": fromCluster(groupNames(admin.ShareGroup)),
		"APP": fromCluster(groupNames()), "TXN_ID": fromCluster(txnIDs), "USER": fromCluster(userNames),
		"TOKEN_ID": fromCluster(tokenIDs), "BROKER": fromCluster(brokerIDs), "NODE": fromCluster(nodeIDs),
		"DIRECTORY": fromCluster(directoryPaths), "CONNECTOR": fromList(connectorNames), "CLASS": fromList(pluginClasses),
		"PROFILE": fromList(profileNames), "WHO": who,
		"TREE_PATH": fromChoices("/acls", "/brokers", "/cluster", "/configs", "/controllers", "/log", "/topics"),
		"FILE":      files, "PATH": files, "KEY_FILE": files, "WORKER_FILE": files, "CONNECTOR_FILE": files,
		"DATA_DIR": dirs, "NEW_DIR": dirs, "KAFKA_LOG_DIR": dirs,
	}
}

// flagCompleters goes by a flag's name, or by its command and name where the values differ.
func flagCompleters() map[string]completer {
	of := argumentCompleters()
	positions := fromChoices("start", "end")
	return map[string]completer{
		"topic": of["TOPIC"], "internal-topics": of["TOPIC"], "group": of["GROUP"], "transactional-id": of["TXN_ID"],
		"profile": of["PROFILE"], "delegation-token": of["TOKEN_ID"], "drain": of["BROKER"], "data-dir": of["DATA_DIR"],
		"principal": of["USER"], "user-principal": of["USER"], "owner": of["USER"], "renewer": of["USER"],
		"before": fromChoices("end"), "from": positions, "to": positions, "partition reassign to": of["BROKER"], "disk move to": of["DIRECTORY"], "disk drain to": of["DIRECTORY"],
		"acks":                 fromChoices("all", "1", "0"),
		"compression":          fromChoices("none", "gzip", "snappy", "lz4", "zstd"),
		"isolation":            fromChoices("read_uncommitted", "read_committed"),
		"group-protocol":       fromChoices("classic", "consumer"),
		"log-level":            fromChoices("debug", "info", "warn", "error"),
		"sasl":                 fromChoices(mechanismPlain, mechanismScram256, mechanismScram512, mechanismOAuth, mechanismKerberos),
		"mechanism":            fromChoices(mechanismScram256, mechanismScram512),
		"type":                 fromChoices("classic", "consumer", "share", "streams"),
		"group list state":     fromChoices("empty", "stable", "preparingrebalance", "completingrebalance", "assigning", "reconciling", "notready", "dead"),
		"queue list state":     fromChoices("empty", "stable"),
		"txn list state":       fromChoices("empty", "ongoing", "preparecommit", "prepareabort", "completecommit", "completeabort", "prepareepochfence"),
		"connect create state": fromChoices("running", "paused", "stopped"),
		"operation": fromChoices("all", "read", "write", "create", "delete", "alter", "describe", "cluster-action",
			"describe-configs", "alter-configs", "idempotent-write", "create-tokens", "describe-tokens"),
	}
}

// placeholders returns the words for the arguments in a command's usage line, and
// whether the last may be repeated. Flags and alternatives come after them.
func placeholders(cmd *cobra.Command) (words []string, repeats bool) {
	for _, word := range strings.Fields(cmd.Use)[1:] {
		if word = strings.Trim(word, "[]{}"); word == "|" || strings.HasPrefix(word, "-") {
			break
		}
		word, repeats = strings.CutSuffix(word, "...")
		words = append(words, word)
	}
	return words, repeats
}

// addCompletions is only for a run that completes: cobra keeps what it is given until the process ends.
func addCompletions(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	arguments, flags := argumentCompleters(), flagCompleters()
	walkCommands(root, func(cmd *cobra.Command) {
		if words, repeats := placeholders(cmd); len(words) > 0 && cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
				if len(args) >= len(words) && !repeats {
					return nil, cobra.ShellCompDirectiveNoFileComp
				}
				at := min(len(args), len(words)-1)
				return arguments[words[at]].complete(cmd, args, args[at:], "", typed)
			}
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			c, known := flags[shortPath(cmd)+" "+flag.Name]
			if !known {
				c, known = flags[flag.Name]
			}
			if value, _ := pflag.UnquoteUsage(flag); known || value == "file" {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, c.forFlag(flag)) // Each flag is visited once.
			}
		})
	})
}

// forFlag completes the last item of a value that is a list.
func (c completer) forFlag(flag *pflag.Flag) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		var earlier string
		if strings.HasSuffix(flag.Value.Type(), "Slice") {
			earlier = typed[:strings.LastIndex(typed, ",")+1]
		}
		return c.complete(cmd, args, strings.Split(earlier, ","), earlier, typed)
	}
}

// complete offers the names that are not taken and, behind earlier, begin as typed.
func (c completer) complete(cmd *cobra.Command, args, taken []string, earlier, typed string) (offers []string, _ cobra.ShellCompDirective) {
	if c.list == nil {
		return nil, c.directive
	}
	ctx, cancel := context.WithTimeout(cmd.Root().Context(), completionTimeout)
	defer cancel()
	for _, name := range c.list(ctx, cmd, args) {
		// Anyone may name a group, and what is offered goes to a shell's script and onto its command line.
		bare := strings.TrimSuffix(name, "=")
		harmless := admin.ShellWord(bare) == bare && !strings.HasPrefix(name, "-")
		if harmless && !slices.Contains(taken, name) && strings.HasPrefix(earlier+name, typed) {
			offers = append(offers, earlier+name)
		}
	}
	slices.Sort(offers)
	return slices.Compact(offers), c.directive
}
