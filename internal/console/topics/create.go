package topics

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

const (
	createTitle = "Create a topic"
	// brokerDefault leaves a count to the controller.
	brokerDefault = -1
	// maxSettingBytes is well inside the protocol's limit on a string.
	maxSettingBytes = 30_000
)

var createPage = newPage[struct{}]("create.html")

func createTopic(r *web.Request) error {
	name := strings.TrimSpace(r.PostFormValue("name"))
	if err := create(r, name); err != nil {
		return createPage.Refuse(r, createTitle, struct{}{}, err)
	}
	return finish(r, web.Path("topics", name), "Created the topic "+name+".")
}

func create(r *web.Request, name string) error {
	if name == "" || len(name) > maxNameBytes {
		return web.Invalid("A topic's name has 1 to %d characters.", maxNameBytes)
	}
	partitions, partitionsErr := parseCount(r, "partitions", 32)
	replicas, replicasErr := parseCount(r, "replicas", 16)
	pairs, pairsErr := parsePairs("settings", r.PostFormValue("config"))
	if err := cmp.Or(partitionsErr, replicasErr, pairsErr); err != nil {
		return err
	}
	configs := map[string]*string{}
	for _, p := range pairs {
		if err := checkSetting(p); err != nil {
			return err
		} else if configs[p.name] != nil {
			return web.Invalid("The settings have %s twice.", p.name)
		}
		configs[p.name] = new(strings.TrimSpace(p.value))
	}
	created, err := r.Admin.CreateTopic(r.Context(), int32(partitions), int16(replicas), configs, name)
	return web.Needs(admin.WithMessage(err, created.ErrMessage), "CREATE on the topic %s, or on the cluster", name)
}

func checkSetting(p pair) error {
	if len(p.name)+len(p.value) > maxSettingBytes {
		return web.Invalid("A setting may have at most %s.", admin.Bytes(maxSettingBytes))
	}
	return nil
}

func parseCount(r *web.Request, field string, bits int) (int64, error) {
	text := strings.TrimSpace(r.PostFormValue(field))
	if text == "" {
		return brokerDefault, nil
	}
	n, err := strconv.ParseInt(text, 10, bits)
	if err != nil || n < 1 {
		return 0, web.Invalid("The number of %s must be from 1 to %s, or left empty for the default, not %.40q.", field, web.Count(1<<(bits-1)-1), text)
	}
	return n, nil
}
