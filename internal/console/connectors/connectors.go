// Package connectors has the console's pages of Connect.
//
// Workers are separate processes with logins of their own, so the console never calls
// one. It reads what they have written to their status topic, as the user, and changes
// nothing. It shows no connector's config, which may hold secrets.
package connectors

import (
	"cmp"
	"embed"
	"errors"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

const (
	// usualTopic is the status topic of our manual's examples and of Kafka's.
	usualTopic = "connect-status"
	// maxSuggestions bounds the links to topics that may be status topics.
	maxSuggestions = 10
)

//go:embed templates
var files embed.FS

var (
	listPage      = web.NewPage[listView](files, "templates/list.html", "templates/parts.html")
	connectorPage = web.NewPage[connectorView](files, "templates/connector.html", "templates/parts.html")
)

// Routes registers the pages under /connectors.
func Routes(site *web.Site) {
	site.Get("/connectors", list)
	site.Get("/connectors/{name}", show)
}

type listView struct {
	Topic string
	// Missing and Denied say why the topic was not read, and Trouble why not all of it.
	Missing, Denied bool
	Trouble         error
	// Suggestions are topics to try, if this one has no connectors.
	Suggestions []string
	List        web.List[connector]
	Failing     int
}

type connectorView struct {
	Topic     string
	Connector connector
	Tasks     web.List[status]
	// Argument names the connector in a command.
	Argument string
	Trouble  error
}

func topicOf(r *web.Request) string {
	return cmp.Or(strings.TrimSpace(r.FormValue("topic")), usualTopic)
}

// load returns the connectors that it could read, beside the error if that is not all.
func load(r *web.Request) ([]connector, error) {
	done, err := r.AwaitTurn(r.Context())
	if err != nil {
		return nil, err
	}
	defer done()
	from := reader{cluster: admin.New(r.Client, admin.Options{}), admin: r.Admin, leftBytes: maxReadBytes}
	found, err := from.read(r.Context(), topicOf(r))
	return found.connectors(), err
}

func list(r *web.Request) error {
	all, err := load(r)
	view := listView{Topic: topicOf(r), Denied: web.Denied(err), List: web.Paginate(r, all, func(c connector) string { return c.Name })}
	if _, view.Missing = errors.AsType[admin.MissingTopicError](err); !view.Missing && !view.Denied {
		view.Trouble = err
	}
	for _, c := range all {
		if c.Failing() {
			view.Failing++
		}
	}
	if len(all) == 0 {
		view.Suggestions = suggestTopics(r, view.Topic)
	}
	return listPage.Render(r, "Connectors", view)
}

// suggestTopics lists the other topics that are named as status topics tend to be.
func suggestTopics(r *web.Request, tried string) []string {
	topics, _ := r.Admin.ListTopics(r.Context()) // The page is whole without them.
	names := slices.DeleteFunc(topics.Names(), func(name string) bool { return name == tried || !strings.Contains(strings.ToLower(name), "status") })
	return names[:min(len(names), maxSuggestions)]
}

func show(r *web.Request) error {
	name, topic := r.PathValue("name"), topicOf(r)
	all, err := load(r)
	i := slices.IndexFunc(all, func(c connector) bool { return c.Name == name })
	_, noTopic := errors.AsType[admin.MissingTopicError](err)
	switch {
	case i < 0 && (err == nil || noTopic || errors.Is(err, errNoStatuses)):
		return web.NotFound("No worker has reported a connector named %q in the topic %q.", name, topic)
	case i < 0:
		return web.Needs(err, "READ on the topic %s", topic)
	}
	tasks := web.Paginate(r, all[i].Tasks, func(s status) string { return s.State + " " + s.Worker })
	return connectorPage.Render(r, name, connectorView{topic, all[i], tasks, admin.ShellArgument(name), err})
}
