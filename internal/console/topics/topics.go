// Package topics has the console's pages about topics: the list, and each one's
// records, partitions and settings.
//
// # Reading
//
// A page of records is a scan from a cursor, which has an offset for each partition.
// The partitions are merged by time, and each keeps its own order. A scan has a budget of
// records, bytes and time. It always ends with a cursor from which the next can go on, and
// a partition that cannot be read costs only its own records. The live tail repeats a small
// scan back from the end, so its cost does not grow with the topic's throughput.
//
// # Users' bytes
//
// Keys, values and headers reach a browser only as text that html/template has escaped,
// or as a download.
package topics

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

//go:embed templates assets
var files embed.FS

// Routes adds the pages under /topics.
func Routes(site *web.Site) {
	site.Asset(files, "assets/topics.css")
	site.Asset(files, "assets/tail.js")
	site.Get("/topics", showList)
	site.Post("/topics", createTopic)
	site.Get("/topics/{topic}", showRecords)
	site.Get("/topics/{topic}/records/{partition}/{offset}", showRecord)
	site.Get("/topics/{topic}/tail", showTail)
	site.Stream("/topics/{topic}/tail/events", streamTail)
	site.Get("/topics/{topic}/produce", showProduce)
	site.Post("/topics/{topic}/produce", produce)
	site.Get("/topics/{topic}/partitions", showPartitions)
	site.Get("/topics/{topic}/config", showConfig)
	site.Post("/topics/{topic}/config", changeConfig)
	site.Post("/topics/{topic}/delete", deleteTopic)
}

func newPage[T any](name string) *web.Page[T] {
	return web.NewPage[T](files, "templates/shared.html", "templates/"+name)
}

// heading is what every page of one topic shows above its own content.
type heading struct {
	Topic string
	// Tab is the last segment of the page's address, or empty for the records.
	Tab        string
	Partitions int
}

func headingOf(topic kmsg.MetadataResponseTopic, tab string) heading {
	return heading{Topic: *topic.Topic, Tab: tab, Partitions: len(topic.Partitions)}
}

// maxNameBytes is the protocol's limit on the name of a topic.
const maxNameBytes = 249

// lookUp returns the topic that the address names, with its partitions in order.
func lookUp(ctx context.Context, client *kgo.Client, name string) (topic kmsg.MetadataResponseTopic, err error) {
	missing := web.NotFound("There is no topic %.300q.", name)
	if len(name) > maxNameBytes {
		return topic, missing
	}
	found, err := admin.Layout(ctx, client, name)
	if err != nil {
		return topic, err
	} else if len(found) != 1 {
		return topic, fmt.Errorf("the broker described %d topics when asked for %q", len(found), name)
	}
	topic = found[0]
	topic.Topic = &name
	slices.SortFunc(topic.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
	err = admin.Refused(topic.ErrorCode, nil)
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.InvalidTopicException) {
		return topic, missing
	}
	return topic, web.Needs(err, "DESCRIBE on the topic %s", name)
}

func parsePartition(topic kmsg.MetadataResponseTopic, text string) (int32, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return 0, web.Invalid("A partition is a number from 0 to %d, not %.40q.", len(topic.Partitions)-1, text)
	}
	if err := admin.CheckPartition(admin.TopicPartition{Topic: *topic.Topic, Partition: int32(n)}, len(topic.Partitions)); err != nil {
		return 0, web.Invalid("%w.", err)
	}
	return int32(n), nil
}

type pair struct{ name, value string }

// parsePairs reads a name=value from each line of a text area that is not blank.
func parsePairs(what, text string) (pairs []pair, _ error) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, value, ok := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return nil, web.Invalid("Line %d of the %s must be name=value.", number, what)
		}
		pairs = append(pairs, pair{name, value})
	}
	return pairs, nil
}

// finish goes to a page after a change of metadata, once any broker can show it.
func finish(r *web.Request, path, notice string) error {
	admin.New(r.Client, admin.Options{}).Spread(r.Context())
	return r.Redirect(path, notice)
}
