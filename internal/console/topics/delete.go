package topics

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

func deleteTopic(r *web.Request) error {
	name := r.PathValue("topic")
	topic, err := lookUp(r.Context(), r.Client, name)
	if err != nil {
		return err
	}
	question := web.Confirmation{
		Title:   "Delete the topic " + name + "?",
		Warning: "Its records, its settings and every group's offsets in it will be gone for good.",
		Details: []string{web.Counted(int64(len(topic.Partitions)), "partition")},
		Button:  "Delete topic", Cancel: web.Path("topics", name), Type: name,
	}
	if s := measure(r, []kmsg.MetadataResponseTopic{topic}).summarize(topic); s.Records != nil {
		question.Details = append(question.Details, "Up to "+web.Counted(*s.Records, "record"))
	}
	if topic.IsInternal {
		question.Warning = "This is one of the cluster's own topics. The state of every group, transaction or queue that it holds will be gone for good."
	}
	if confirmed, err := r.Confirm(question); !confirmed {
		return err
	}
	if deleted, err := r.Admin.DeleteTopic(r.Context(), name); err != nil {
		return web.Needs(admin.WithMessage(err, deleted.ErrMessage), "DELETE on the topic %s", name)
	}
	return finish(r, "/topics", "Deleted the topic "+name+".")
}
