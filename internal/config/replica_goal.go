package config

// ReplicaGoalKey is the topic key that has the controller add replicas as brokers join.
const ReplicaGoalKey = "klamm.replication.factor.goal"

func internalTopicArea() area {
	return area{title: "Internal topics", status: StatusHonoured, keys: []key{
		intKey(ReplicaGoalKey, "1", "Replicas that an internal topic gains as brokers join; other topics ignore it. "+
			"It is removed once it is met, or when a reassignment takes replicas away.").between(1, 32767).unlisted(),
	}}
}

// ReplicaGoal returns the number of replicas that a topic with these overrides grows to.
func (s *Settings) ReplicaGoal(overrides map[string]string) int {
	return s.layers.topicReader(usable(ScopeTopic, overrides)).int(ReplicaGoalKey)
}
