package config

const (
	tierURLKey    = "klamm.tier.url"
	tierSystemKey = "remote.log.storage.system.enable"
	tierEnableKey = "remote.storage.enable"

	maxTierPrefixBytes = 500
)

func tierAreas() []area {
	return []area{
		{title: "Tiered storage", status: StatusHonoured, keys: []key{
			stringKey(tierURLKey, "", "Where topics with remote.storage.enable keep their old segments. It must be the same place on every broker and controller. Empty means no tier.").
				shaped("s3://BUCKET/PREFIX or file:///DIRECTORY", checkTierURL),
			stringKey("klamm.tier.endpoint", "", "The address of an S3 server other than AWS.").shaped("an http or https URL", checkEndpoint),
			stringKey("klamm.tier.region", "", "The bucket's region. Empty takes it from AWS_REGION or the AWS profile, or else us-east-1."),
			boolKey("klamm.tier.path.style", unset, "Name the bucket in the path of a request, not in its host. If unset, it is on when klamm.tier.endpoint is set."),
			longKey("klamm.tier.request.timeout.ms", "30000", "How long a request to a bucket may take. A read gets a second more for every 256 KiB, and an upload goes on while the store takes its bytes.").between(1, 24*hourMs),
			longKey("klamm.tier.cache.bytes", "268435456", "Memory for what is read from the tier, and read ahead.").atLeast(1 << 20),
			boolKey(tierSystemKey, "false", "Need not be set, since klamm.tier.url turns the tier on. If set, it must agree."),
			longKey("remote.log.manager.task.interval.ms", "30000", "How often leaders look for segments to upload, and for tiered ones to drop.").atLeast(1),
			intKey("remote.log.manager.copier.thread.pool.size", "10", "How many segments are uploaded at once.").atLeast(1).dynamic(anyScope),
			intKey("remote.log.reader.threads", "10", "How many reads of the tier run at once.").atLeast(1).dynamic(anyScope),
			longKey("remote.log.manager.copy.max.bytes.per.second", maxLong, "Bytes a second that this node may upload.").atLeast(1).dynamic(anyScope),
			longKey("remote.log.manager.fetch.max.bytes.per.second", maxLong, "Bytes a second that this node may read from the tier.").atLeast(1).dynamic(anyScope),
			intKey("remote.fetch.max.wait.ms", "500", "How long a fetch that has nothing else to return waits for the tier.").atLeast(1).dynamic(anyScope),
			longKey("remote.list.offsets.request.timeout.ms", "30000", "How long a search by time waits for the tier, unless the request says.").atLeast(1).dynamic(anyScope),
		}},
		{title: "Tuning of Apache Kafka's tiered storage", status: StatusIgnored, keys: []key{
			boolKey("follower.fetch.last.tiered.offset.enable", "false", "Let an empty follower skip what is already remote.").dynamic(anyScope),
			longKey("remote.log.index.file.cache.total.size.bytes", "1073741824", "Disk space for remote indexes; Klamm keeps them within klamm.tier.cache.bytes.").atLeast(1).dynamic(anyScope),
			longKey("remote.log.index.file.cache.ttl.ms", "900000", "Life of an unused remote index.").atLeast(-1).unlisted(),
			longKey("remote.log.manager.task.retry.backoff.ms", "500", "First pause after a failed remote task.").atLeast(1).unlisted(),
			longKey("remote.log.manager.task.retry.backoff.max.ms", "30000", "Longest pause after a failed remote task.").atLeast(1).unlisted(),
			doubleKey("remote.log.manager.task.retry.jitter", "0.2", "Random share of the pause after a failed remote task.").unlisted(),
			intKey("remote.log.manager.copy.quota.window.num", "11", "Samples kept for the upload rate.").atLeast(1),
			intKey("remote.log.manager.copy.quota.window.size.seconds", "1", "Length of an upload rate sample.").atLeast(1),
			intKey("remote.log.manager.fetch.quota.window.num", "11", "Samples kept for the download rate.").atLeast(1),
			intKey("remote.log.manager.fetch.quota.window.size.seconds", "1", "Length of a download rate sample.").atLeast(1),
			intKey("remote.log.reader.max.pending.tasks", "100", "Remote reads that may queue.").atLeast(1),
		}},
	}
}

func topicTierArea() area {
	return area{title: "Tiered storage", status: StatusHonoured, keys: []key{
		boolKey(tierEnableKey, "false", "Copy closed segments to klamm.tier.url, where retention.ms and retention.bytes apply to them. Not for compacted or internal topics."),
		longKey("local.retention.ms", "-2", "Drop an uploaded segment from the disk once its newest record is this old. -2 means as retention.ms, and -1 never.").
			atLeast(asTotal).inherits("log.local.retention.ms"),
		longKey("local.retention.bytes", "-2", "Drop an uploaded segment from the disk if this much would remain there. -2 means as retention.bytes, and -1 no limit.").
			atLeast(asTotal).inherits("log.local.retention.bytes"),
		boolKey("remote.log.copy.disable", "false", "Upload no more, but go on serving what is in the tier. Local retention must then equal the total."),
		boolKey("remote.log.delete.on.disable", "false", "Allow remote.storage.enable to be turned off, which deletes the topic's records in the tier."),
	}}
}
