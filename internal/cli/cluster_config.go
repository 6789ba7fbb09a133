package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// The sources of a broker's setting, strongest first.
const (
	sourceBroker  = "broker"
	sourceCluster = "cluster"
	sourceFile    = "file"
	sourceDefault = "default"
)

type brokerSetting struct {
	Key string `json:"key"`
	// Value is null for a secret, and for a key that has none.
	Value    *string `json:"value"`
	Secret   bool    `json:"secret"`
	Source   string  `json:"source"`
	ReadOnly bool    `json:"read_only"`
}

// settingsScope is one broker, or none for the defaults of all, as kadm takes them.
type settingsScope []int32

func (s settingsScope) String() string {
	if len(s) == 0 {
		return "the cluster"
	}
	return fmt.Sprint("broker ", s[0])
}

func newClusterConfigCommand(flags *adminFlags) *cobra.Command {
	var set, unset []string
	var all bool
	cmd := &cobra.Command{
		Use:        "config [BROKER]",
		SuggestFor: []string{"alter", "configs", "settings"},
		Short:      "Show or change the settings of all brokers, or of one, while they run",
		Long: `Show the dynamic settings, after any changes: the defaults of the whole cluster, or
those in effect on one broker. The cluster stores them. A broker's own beats the
cluster's, and both beat its properties file.`,
		Example: `  klamm cluster config
  klamm cluster config -c log.retention.ms=86400000
  klamm cluster config 1 --delete-config log.cleaner.threads
  klamm cluster config 1 --all-configs`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if err := nodeIDArg(cmd, args); err != nil {
				return fmt.Errorf("%w; -c key=value changes a setting", err)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			changes, err := parseConfigChanges(set, unset)
			if err != nil {
				return err
			}
			var scope settingsScope
			if len(args) > 0 {
				id, _ := parseNodeID(args[0]) // Args has checked it.
				scope = settingsScope{id}
			} else if all {
				return usagef("--all-configs needs a broker, since each has its own file")
			}
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				settings, err := scope.change(ctx, c, changes, cmd.ErrOrStderr())
				if err != nil {
					return err
				}
				if !all {
					settings = slices.DeleteFunc(settings, func(s brokerSetting) bool { return s.Source != sourceBroker && s.Source != sourceCluster })
				}
				if flags.json {
					return writeJSON(cmd.OutOrStdout(), orEmpty(settings))
				}
				if len(settings) == 0 {
					notef(cmd.ErrOrStderr(), "No dynamic setting applies to %s; 'klamm cluster config BROKER --all-configs' shows the others.", scope)
					return nil
				}
				return brokerSettingsTable(settings).write(cmd.OutOrStdout())
			})
		},
	}
	cmd.Flags().StringArrayVarP(&set, "config", "c", nil, "broker setting as `key=value`; repeat for more")
	cmd.Flags().StringSliceVar(&unset, "delete-config", nil, "remove the dynamic value of the setting `key`; repeat for more")
	cmd.Flags().BoolVar(&all, "all-configs", false, "show every setting in effect, not only the dynamic ones")
	return cmd
}

func brokerSettingsTable(settings []brokerSetting) *table {
	// Values come last because a few are long enough to push the rest off the screen.
	t := newTable("SETTING", "SOURCE", "VALUE")
	for _, s := range settings {
		value := admin.TextOf(s.Value)
		if s.Secret && s.Source != sourceDefault {
			value = "(hidden)"
		}
		t.row(s.Key, s.Source, value)
	}
	return t
}

// change makes the changes, if any, and returns the settings that there are then.
func (s settingsScope) change(ctx context.Context, c *cluster, changes []kadm.AlterConfig, notices io.Writer) ([]brokerSetting, error) {
	r, err := admin.DescribeRoster(ctx, c.client)
	if err != nil {
		return nil, c.Explain(err)
	}
	live := r.Live()
	if len(s) > 0 && !slices.Contains(live, s[0]) {
		return nil, fmt.Errorf("%s is not running; those that run are %s", s, brokersCell(live))
	}
	before, err := s.describe(ctx, c)
	if err != nil || len(changes) == 0 {
		return before, err
	}
	if len(s) == 0 && len(live) > 0 {
		// The cluster lists only the keys that are set, and a broker all that it knows.
		known, err := settingsScope(live[:1]).describe(ctx, c)
		if err != nil {
			return nil, err
		}
		before = append(before, known...)
	}
	for _, change := range changes {
		// A broker deletes a misspelt key with success.
		if change.Op == kadm.DeleteConfig && !isBrokerKey(before, change.Name) {
			return nil, fmt.Errorf("brokers have no setting %q; 'klamm cluster config BROKER --all-configs' shows those that they have", change.Name)
		}
	}
	if err := c.alterError(c.admin.AlterBrokerConfigs(ctx, changes, s...)); err != nil {
		return nil, fmt.Errorf("cannot change the settings of %s: %w", s, err)
	}
	noteUnknownKeys(notices, before, changes)
	c.Spread(ctx)
	var after []brokerSetting
	settle(ctx, func() bool { // Kafka answers before the broker has taken the change on.
		after, err = s.describe(ctx, c)
		return err != nil || s.shows(after, changes)
	})
	return after, err
}

// noteUnknownKeys is for Kafka, which stores any key, since a plugin may read it.
func noteUnknownKeys(notices io.Writer, known []brokerSetting, changes []kadm.AlterConfig) {
	for _, change := range changes {
		if !isBrokerKey(known, change.Name) {
			notef(notices, "Note: %q was stored, but brokers list no such setting. If it is misspelt, --delete-config removes it.", change.Name)
		}
	}
}

// isBrokerKey also accepts the keys that brokers take but list only once they are set.
func isBrokerKey(known []brokerSetting, key string) bool {
	unlisted := strings.HasPrefix(key, "listener.name.") || strings.HasSuffix(key, ".replication.throttled.rate") ||
		key == "replica.alter.log.dirs.io.max.bytes.per.second"
	return unlisted || slices.ContainsFunc(known, func(s brokerSetting) bool { return s.Key == key })
}

// shows reports whether the scope has a value of its own for each key that was set, and none for the others.
func (s settingsScope) shows(settings []brokerSetting, changes []kadm.AlterConfig) bool {
	own := sourceCluster
	if len(s) > 0 {
		own = sourceBroker
	}
	return !slices.ContainsFunc(changes, func(change kadm.AlterConfig) bool {
		return (change.Op == kadm.SetConfig) != slices.ContainsFunc(settings, func(b brokerSetting) bool {
			return b.Key == change.Name && b.Source == own && (b.Secret || change.Value == nil || admin.TextOf(b.Value) == *change.Value)
		})
	})
}

func (s settingsScope) describe(ctx context.Context, c *cluster) (settings []brokerSetting, _ error) {
	resource := kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker}
	if len(s) > 0 {
		resource.ResourceName = fmt.Sprint(s[0])
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = append(req.Resources, resource)
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil && len(resp.Resources) > 0 {
		err = admin.Refused(resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage)
	}
	if err != nil {
		return nil, c.adminError("show the settings of "+s.String(), "DESCRIBE_CONFIGS", err)
	}
	sources := map[kmsg.ConfigSource]string{
		kmsg.ConfigSourceDynamicBrokerConfig: sourceBroker, kmsg.ConfigSourceDynamicDefaultBrokerConfig: sourceCluster, kmsg.ConfigSourceStaticBrokerConfig: sourceFile,
	}
	for _, described := range resp.Resources {
		for _, e := range described.Configs {
			settings = append(settings, brokerSetting{e.Name, e.Value, e.IsSensitive, cmp.Or(sources[e.Source], sourceDefault), e.ReadOnly})
		}
	}
	slices.SortFunc(settings, func(a, b brokerSetting) int { return cmp.Compare(a.Key, b.Key) })
	return settings, nil
}
