package config

// refusedAreas lists the keys that would mislead if they were ignored: the
// operator would trust in protection, or in data, that is not there.
func refusedAreas() []area {
	return []area{
		{title: "Java plugins", status: StatusRefused, refusal: "Klamm runs no Java plugins, so it could not enforce this", keys: []key{
			classKey("principal.builder.class", "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder", "Plugin that names the caller."),
			classKey("create.topic.policy.class.name", unset, "Plugin that vets new topics."),
			classKey("alter.config.policy.class.name", unset, "Plugin that vets changes of settings."),
			stringKey("security.providers", unset, "Plugins for cryptography."),
		}},
		{title: "ZooKeeper", status: StatusRefused, refusal: "Klamm keeps its own metadata and cannot use ZooKeeper's; remove this key", keys: []key{
			stringKey("zookeeper.connect", unset, "Address of ZooKeeper.").unlisted(),
		}},
	}
}
