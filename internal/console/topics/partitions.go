package topics

import (
	"encoding/base64"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/console/web"
)

var partitionsPage = newPage[partitionsView]("partitions.html")

type partitionsView struct {
	heading
	ID          string
	Summary     summary
	List        web.List[partitionRow]
	SizesDenied bool
}

type partitionRow struct {
	holding
	Partition, Leader int32
	Replicas, ISR     []int32
	// Behind are the replicas that are not in sync.
	Behind []int32
}

func showPartitions(r *web.Request) error {
	name := r.PathValue("topic")
	topic, err := lookUp(r.Context(), r.Client, name)
	if err != nil {
		return err
	}
	u := measure(r, []kmsg.MetadataResponseTopic{topic})
	rows := make([]partitionRow, len(topic.Partitions))
	for i, p := range topic.Partitions {
		behind := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return slices.Contains(p.ISR, id) })
		rows[i] = partitionRow{u.of(name, p), p.Partition, p.Leader, p.Replicas, p.ISR, behind}
	}
	return partitionsPage.Render(r, name, partitionsView{
		heading: headingOf(topic, "partitions"), ID: base64.RawURLEncoding.EncodeToString(topic.TopicID[:]),
		Summary: u.summarize(topic), SizesDenied: u.sizesDenied,
		List: web.Paginate(r, rows, func(p partitionRow) string { return strconv.Itoa(int(p.Partition)) }),
	})
}
