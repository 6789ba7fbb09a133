package topics

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

var configPage = newPage[configView]("config.html")

// lossyKeys are the settings by which a change can remove records.
var lossyKeys = []string{"cleanup.policy", "retention.ms", "retention.bytes", "remote.storage.enable", "remote.log.delete.on.disable"}

type configView struct {
	heading
	Overrides, Inherited []setting
}

type setting struct {
	Key, Value, Doc string
	// Source is where an inherited value comes from, unless it is the default.
	Source string
	// Hidden is set if the broker withholds the value, and Editing if its form is open.
	Hidden, Editing, Overridden bool
}

func showConfig(r *web.Request) error { return renderConfig(r, r.FormValue("edit"), nil) }

// renderConfig opens the form of one key, and shows why its change was refused, if it was.
func renderConfig(r *web.Request, editing string, refusal error) error {
	name := r.PathValue("topic")
	topic, err := lookUp(r.Context(), r.Client, name)
	if err != nil {
		return err
	}
	view := configView{heading: headingOf(topic, "config")}
	configs, err := describeConfig(r, name)
	for _, c := range configs {
		s := setting{
			Key: c.Name, Value: admin.TextOf(c.Value), Doc: admin.TextOf(c.Documentation), Hidden: c.IsSensitive,
			Editing: c.Name == editing, Overridden: c.Source == kmsg.ConfigSourceDynamicTopicConfig,
		}
		if s.Editing && r.PostForm.Has("value") {
			s.Value = r.PostFormValue("value")
		}
		switch {
		case s.Overridden:
			view.Overrides = append(view.Overrides, s)
			continue
		case c.Source == kmsg.ConfigSourceDynamicDefaultBrokerConfig:
			s.Source = "cluster"
		case c.Source != kmsg.ConfigSourceDefaultConfig:
			s.Source = "broker"
		}
		view.Inherited = append(view.Inherited, s)
	}
	if cause := cmp.Or(refusal, err); cause != nil {
		return configPage.Refuse(r, name, view, cause)
	}
	return configPage.Render(r, name, view)
}

func describeConfig(r *web.Request, name string) ([]kmsg.DescribeConfigsResponseResourceConfig, error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.IncludeDocumentation = true
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name}}
	resp, err := req.RequestWith(r.Context(), r.Client)
	if err != nil {
		return nil, err
	} else if len(resp.Resources) != 1 {
		return nil, errors.New("the broker did not describe exactly one topic")
	}
	described := resp.Resources[0]
	slices.SortFunc(described.Configs, func(a, b kmsg.DescribeConfigsResponseResourceConfig) int { return cmp.Compare(a.Name, b.Name) })
	return described.Configs, web.Needs(admin.Refused(described.ErrorCode, described.ErrorMessage), "DESCRIBE_CONFIGS on the topic %s", name)
}

func changeConfig(r *web.Request) error {
	name, key, value := r.PathValue("topic"), r.PostFormValue("key"), strings.TrimSpace(r.PostFormValue("value"))
	if _, err := lookUp(r.Context(), r.Client, name); err != nil {
		return err
	}
	if err := checkSetting(pair{key, value}); err != nil {
		return renderConfig(r, key, err)
	}
	edit, change, done := kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: &value}, "Set "+key+" to "+value, "Saved "+key+"."
	if r.PostForm.Has("reset") {
		edit, change, done = kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key}, "Reset "+key, "Reset "+key+"."
	}
	back, edits := web.Path("topics", name, "config"), []kadm.AlterConfig{edit}
	if slices.Contains(lossyKeys, key) {
		// A change that would be refused is not worth a question.
		if err := alterError(r.Admin.ValidateAlterTopicConfigs(r.Context(), edits, name)); err != nil {
			return renderConfig(r, key, err)
		}
		confirmed, err := r.Confirm(web.Confirmation{
			Title: change + "?", Button: "Change setting", Cancel: back,
			Warning: "This setting decides which records the topic " + name + " keeps. Any that it no longer keeps will be gone for good.",
		})
		if !confirmed {
			return err
		}
	}
	if err := alterError(r.Admin.AlterTopicConfigs(r.Context(), edits, name)); err != nil {
		return renderConfig(r, key, err)
	}
	return finish(r, back, done)
}

func alterError(responses kadm.AlterConfigsResponses, err error) error {
	for _, altered := range responses {
		err = cmp.Or(err, web.Needs(admin.WithMessage(altered.Err, altered.ErrMessage), "ALTER_CONFIGS on the topic %s", altered.Name))
	}
	return web.Needs(err, "ALTER_CONFIGS on the topic")
}
