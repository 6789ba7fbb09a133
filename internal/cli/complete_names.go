package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/klamm-io/klamm/internal/admin"
)

// The functions of this file return the names that they could get. A failure has
// nowhere to be shown while someone types, and the command will report it.

// quietTwin returns a command with the connection flags of cmd's line, that can
// neither print nor ask for a password. declare gives it the flags.
func quietTwin(ctx context.Context, cmd *cobra.Command, declare func(*cobra.Command)) *cobra.Command {
	twin := &cobra.Command{}
	twin.SetContext(ctx)
	twin.SetIn(strings.NewReader(""))
	twin.SetOut(io.Discard)
	twin.SetErr(io.Discard)
	declare(twin)
	cmd.Flags().Visit(func(given *pflag.Flag) {
		own := twin.Flag(given.Name)
		if own == nil {
			return
		}
		own.Changed = true
		list, isList := given.Value.(pflag.SliceValue)
		if ownList, ok := own.Value.(pflag.SliceValue); ok && isList {
			_ = ownList.Replace(list.GetSlice()) // Both have parsed the same text.
		} else {
			_ = own.Value.Set(given.Value.String())
		}
	})
	return twin
}

type nameSource func(ctx context.Context, c *cluster, args []string) []string

func fromCluster(source nameSource) completer {
	return fromList(func(ctx context.Context, cmd *cobra.Command, args []string) []string {
		var flags clusterFlags
		quietTwin(ctx, cmd, flags.register)
		c, err := flags.connect(ctx)
		if err != nil {
			return nil
		}
		defer c.close()
		return source(ctx, c, args)
	})
}

func topicNames(ctx context.Context, c *cluster, _ []string) []string {
	topics, _ := c.admin.ListTopicsWithInternal(ctx)
	return topics.Names()
}

// groupNames takes groups of any type unless given some.
func groupNames(types ...string) nameSource {
	return func(ctx context.Context, c *cluster, _ []string) []string {
		groups, _ := c.admin.ListGroupsByType(ctx, types)
		return groups.Groups()
	}
}

func txnIDs(ctx context.Context, c *cluster, _ []string) []string {
	listed, _ := c.admin.ListTransactions(ctx, nil, nil)
	return listed.TransactionalIDs()
}

func userNames(ctx context.Context, c *cluster, _ []string) (names []string) {
	credentials, _ := c.credentials(ctx)
	for _, credential := range credentials {
		names = append(names, credential.User)
	}
	return names
}

func tokenIDs(ctx context.Context, c *cluster, _ []string) (ids []string) {
	tokens, _ := c.tokens(ctx)
	for _, token := range tokens {
		ids = append(ids, token.ID)
	}
	return ids
}

func brokerIDs(ctx context.Context, c *cluster, _ []string) (ids []string) {
	r, _ := admin.DescribeRoster(ctx, c.contact)
	for _, b := range r.Brokers {
		ids = append(ids, fmt.Sprint(b.ID))
	}
	return ids
}

func nodeIDs(ctx context.Context, c *cluster, args []string) []string {
	ids := brokerIDs(ctx, c, args)
	if q, err := admin.DescribeQuorum(ctx, c.contact); err == nil {
		for _, id := range append(memberIDs(q.Voters), memberIDs(q.Observers)...) {
			ids = append(ids, fmt.Sprint(id))
		}
	}
	return ids
}

// directoryPaths are those of the broker that the first argument names.
func directoryPaths(ctx context.Context, c *cluster, args []string) (paths []string) {
	if len(args) == 0 {
		return nil
	}
	broker, err := parseNodeID(args[0])
	if err != nil {
		return nil
	}
	dirs, _ := c.dataDirs(ctx, broker)
	for _, d := range dirs {
		paths = append(paths, d.Path)
	}
	return paths
}

// askWorker returns the list at a path of Connect's REST API.
func askWorker[T any](ctx context.Context, cmd *cobra.Command, path string) (list []T) {
	twin := quietTwin(ctx, cmd, func(twin *cobra.Command) {
		new(connectFlags).command(twin, func(c *connectClient, _ []string) error {
			reply, err := c.call(http.MethodGet, path, nil)
			if err != nil {
				return err
			}
			return json.Unmarshal(reply, &list)
		})
	})
	if twin.RunE(twin, nil) != nil {
		return nil
	}
	return list
}

func connectorNames(ctx context.Context, cmd *cobra.Command, _ []string) []string {
	return askWorker[string](ctx, cmd, "/connectors")
}

func pluginClasses(ctx context.Context, cmd *cobra.Command, _ []string) (classes []string) {
	for _, plugin := range askWorker[struct{ Class string }](ctx, cmd, "/connector-plugins?connectorsOnly=false") {
		classes = append(classes, plugin.Class)
	}
	return classes
}

func profileNames(context.Context, *cobra.Command, []string) (names []string) {
	dir, err := profileDir()
	if err != nil {
		return nil
	}
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if name, isProfile := strings.CutSuffix(file.Name(), profileSuffix); isProfile {
			names = append(names, name)
		}
	}
	return names
}
