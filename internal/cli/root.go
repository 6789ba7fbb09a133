// Package cli is the klamm command line, one file a noun.
//
// # Contract
//
//   - A command reads and writes only the streams of its cobra.Command and
//     stops when that command's context ends, so tests run it in process.
//   - Results go to standard output; progress and notices go to standard error.
//   - A command returns its error and never prints it. The error is printed
//     once, as "klamm: ...". The exit code is 2 if the command line was wrong
//     and 1 for any other failure.
//   - Bytes from users, files and brokers are escaped before they reach a table
//     or an error message.
//   - Client commands take no secret as an argument, and print none but a new token's.
//   - Client commands speak only the public protocol, so they work on Apache
//     Kafka too.
//   - A flag has one shorthand and one meaning in all commands, and the words in
//     a usage line decide how arguments are completed.
//   - Nothing is computed when the package loads: this binary is also the server.
package cli

import (
	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/version"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "klamm",
		Short: "An Apache Kafka broker and its client tools in one binary",
		Example: `  klamm serve
  klamm topic create orders -p 3
  echo hello | klamm produce orders
  klamm consume orders`,
		Version: version.String(),
	}
	root.SetVersionTemplate("klamm {{.Version}}\n")
	root.SetUsageFunc(writeUsage)
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(
		newServeCommand(),
		newDevCommand(),
		newDoctorCommand(),
		newConfigCommand(),
		newLogCommand(),
		newMetadataCommand(),
		newKeysCommand(),
		newImportCommand(),
		newClusterCommand(),
		newQuorumCommand(),
		newTopicCommand(),
		newPartitionCommand(),
		newDiskCommand(),
		newGroupCommand(),
		newQueueCommand(),
		newStreamsCommand(),
		newConnectCommand(),
		newTxnCommand(),
		newACLCommand(),
		newUserCommand(),
		newQuotaCommand(),
		newTokenCommand(),
		newProfileCommand(),
		newProduceCommand(),
		newConsumeCommand(),
		newBenchCommand(),
		newVersionCommand(),
	)
	askBeforeLosses(root)
	return root
}
