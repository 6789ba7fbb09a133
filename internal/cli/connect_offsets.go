package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

func newConnectOffsetsCommand(f *connectFlags) *cobra.Command {
	var alter string
	var reset, yes bool
	cmd := f.command(&cobra.Command{
		Use:   "offsets CONNECTOR",
		Short: "Show, alter or reset how far a connector has come",
		Long: `Show how far a connector has come. --alter takes what --json prints, and changes
the partitions in it; a null offset resets one. Stop the connector before a change.`,
		Example: `  klamm connect offsets orders-sink --json > offsets.json
  klamm connect stop orders-sink
  klamm connect offsets orders-sink --alter offsets.json
  klamm connect offsets orders-sink --reset`,
		Args: oneConnector,
	}, func(c *connectClient, args []string) error {
		if err := cmp.Or(exclusive(c.cmd, "alter", "reset"), notEmpty(c.cmd, "alter", alter), needs(c.cmd, "reset", "yes")); err != nil {
			return err
		}
		path := connectorPath(args[0], "/offsets")
		var err error
		switch {
		case alter != "":
			var text []byte
			if text, err = os.ReadFile(alter); err != nil {
				return err
			}
			body := json.RawMessage(strings.TrimPrefix(string(text), "\ufeff"))
			if !json.Valid(body) {
				return fmt.Errorf("--alter: %s is not JSON in UTF-8", alter)
			}
			_, err = showReply(c, http.MethodPatch, path, body, workerMessage)
		case reset:
			if !yes {
				if err := confirm(c.cmd, "Reset the offsets of "+escape(args[0])+", so that it starts over"); err != nil {
					return err
				}
			}
			_, err = showReply(c, http.MethodDelete, path, nil, workerMessage)
		default:
			_, err = showReply(c, http.MethodGet, path, nil, offsetTables)
		}
		return err
	})
	cmd.Flags().StringVar(&alter, "alter", "", "store the offsets in this JSON `file`")
	cmd.Flags().BoolVar(&reset, "reset", false, "forget all offsets")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "reset without asking")
	return cmd
}

func workerMessage(reply struct{ Message string }) []*table { return sentence("%s", reply.Message) }

func offsetTables(reply struct {
	Offsets []struct{ Partition, Offset json.RawMessage }
}) []*table {
	t := newTable("PARTITION", "OFFSET")
	for _, o := range reply.Offsets {
		t.row(string(o.Partition), string(o.Offset))
	}
	return []*table{t}
}
