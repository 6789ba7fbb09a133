package link

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

// keyBytes is the size of what appendKey appends.
const keyBytes = 20

func setKeys(tags *kmsg.Tags, number uint32, keys []metadata.PartitionKey) {
	var value []byte
	for _, key := range keys {
		value = appendKey(value, key)
	}
	if len(value) > 0 {
		tags.Set(number, value)
	}
}

func keysOf(tags *kmsg.Tags, number uint32) (keys []metadata.PartitionKey) {
	for in := (kbin.Reader{Src: tag(tags, number)}); len(in.Src) >= keyBytes; {
		keys = append(keys, readKey(&in))
	}
	return keys
}

func encodeDirNews(news controller.DirNews) (tags kmsg.Tags) {
	setKeys(&tags, offlineTag, news.Offline)
	setKeys(&tags, onlineTag, news.Online)
	if news.Cordoned != nil {
		tags.Set(cordonedTag, kbin.AppendBool(nil, *news.Cordoned))
	}
	return tags
}

func decodeDirNews(tags *kmsg.Tags) controller.DirNews {
	news := controller.DirNews{Offline: keysOf(tags, offlineTag), Online: keysOf(tags, onlineTag)}
	if value := tag(tags, cordonedTag); len(value) == 1 {
		news.Cordoned = new(value[0] != 0)
	}
	return news
}

func encodeRegisteredDirs(tags *kmsg.Tags, r controller.RegisterBroker) {
	setKeys(tags, offlineTag, r.Offline)
	setKeys(tags, lostTag, r.Lost)
	if r.Broker.Cordoned {
		setNumber(tags, cordonedTag, 1)
	}
	if len(r.Broker.LogDirs) > 0 {
		tags.Set(logDirsTag, []byte(strings.Join(r.Broker.LogDirs, "\x00")))
	}
}

func decodeRegisteredDirs(tags *kmsg.Tags, r *controller.RegisterBroker) {
	r.Offline, r.Lost, r.Broker.Cordoned = keysOf(tags, offlineTag), keysOf(tags, lostTag), number(tags, cordonedTag) != 0
	if paths := tag(tags, logDirsTag); len(paths) > 0 && len(paths) <= maxPathsBytes {
		r.Broker.LogDirs = strings.Split(strings.ToValidUTF8(string(paths), "?"), "\x00")
	}
}

// maxPathsBytes bounds the paths in a registration. Without them, the controller cannot vet cordoned.log.dirs.
const maxPathsBytes = 64 << 10
