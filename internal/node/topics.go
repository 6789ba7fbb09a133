package node

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// CreateTopic creates a topic, and returns once this node acts on it. Either count
// may be -1 for the default. Settings have the form key=value.
func (n *Node) CreateTopic(ctx context.Context, name string, partitions int32, replicas int16, settings ...string) error {
	topic := controller.NewTopic{Name: name, Partitions: partitions, ReplicationFactor: replicas}
	asked := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, controller.Setting{Name: key, Value: &value})
		asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	request := &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{asked}}
	answer, err := n.link.Forward(ctx, request, link.Origin{Own: true}, func(ctx context.Context) (link.Answer, error) {
		results, err := controller.Run(ctx, n.controller, controller.CreateTopics{Topics: []controller.NewTopic{topic}})
		if err != nil {
			return link.Answer{}, err
		}
		result := kmsg.CreateTopicsResponseTopic{ErrorCode: kafkaerr.Code(results[0].Err), ErrorMessage: kafkaerr.Message(results[0].Err)}
		return link.Answer{Response: &kmsg.CreateTopicsResponse{Topics: []kmsg.CreateTopicsResponseTopic{result}}, Version: n.Image().Version}, nil
	})
	if err != nil {
		return err
	}
	response, _ := answer.Response.(*kmsg.CreateTopicsResponse)
	if response == nil || len(response.Topics) != 1 {
		return errors.New("the controller's answer is not about the topic")
	}
	switch result := response.Topics[0]; {
	case result.ErrorCode != 0 && result.ErrorMessage != nil:
		return kafkaerr.New(kerr.TypedErrorForCode(result.ErrorCode), "%s", *result.ErrorMessage)
	case result.ErrorCode != 0:
		return kerr.ErrorForCode(result.ErrorCode)
	}
	_, err = n.Await(ctx, func(image *metadata.Image) bool { return image.Version >= answer.Version })
	return err
}
