package txns

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

const hangingPath = "/transactions?tab=hanging"

var hangingPage = web.NewPage[hangingView](files, "templates/hanging.html", "templates/parts.html")

type hangingView struct {
	// Searched counts partitions.
	Searched int
	List     web.List[hanging]
	// Trouble is why the search may have missed some.
	Trouble error
}

type hanging struct {
	admin.OpenTxn
	LastWrite time.Time
}

// listHanging asks the leader of every partition, which is why the list of ids does not.
func listHanging(r *web.Request) error {
	c := clusterOf(r)
	partitions, err := c.EveryPartition(r.Context())
	if err != nil {
		return err
	}
	open, trouble := c.Hanging(r.Context(), partitions, nil)
	rows := make([]hanging, len(open))
	for i, o := range open {
		rows[i] = hanging{o, timeOf(o.LastTimestamp)}
	}
	return hangingPage.Render(r, title, hangingView{len(partitions), web.Paginate(r, rows, func(h hanging) string { return h.Topic }), trouble})
}

func abortHanging(r *web.Request) error {
	topic := r.PostForm.Get("topic")
	partition, partitionErr := strconv.ParseUint(r.PostForm.Get("partition"), 10, 31)
	offset, offsetErr := strconv.ParseUint(r.PostForm.Get("offset"), 10, 63)
	if topic == "" || partitionErr != nil || offsetErr != nil {
		return web.Invalid("The form must name a topic, a partition and the offset at which the transaction begins.")
	}
	place := admin.TopicPartition{Topic: topic, Partition: int32(partition)}
	confirmed, err := r.Confirm(web.Confirmation{
		Title:   "Abort the hanging transaction?",
		Warning: "Consumers with read_committed will skip its records in this partition for good. The coordinators are asked again first, and nothing is written unless it still hangs.",
		Details: []string{fmt.Sprintf("from offset %d of %s", offset, place)},
		Button:  "Abort transaction", Cancel: hangingPath,
	})
	if !confirmed {
		return err
	}
	open, err := clusterOf(r).AbortHanging(r.Context(), place, int64(offset), false)
	unsafe, refused := errors.AsType[admin.UnsafeAbortError](err)
	_, noTopic := errors.AsType[admin.MissingTopicError](err)
	_, ended := errors.AsType[admin.NotOpenError](err)
	switch {
	case noTopic, ended:
		return web.NotFound("%w.", err)
	case refused && unsafe.Owned:
		return web.Invalid("%w.", err)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return web.Needs(err, "READ on the topic %s", topic)
	case refused:
		return err
	case err != nil:
		return web.Needs(err, "ALTER on the cluster")
	}
	return r.Redirect(hangingPath, fmt.Sprintf("Aborted the transaction of producer %d that began at offset %d of %s.", open.ProducerID, offset, place))
}
