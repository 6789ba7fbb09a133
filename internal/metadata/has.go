package metadata

// Has reports whether a partition exists, wherever its replicas are.
func (m *Image) Has(topic ID, partition int32) bool {
	return m.TopicByID(topic).Partition(partition) != nil
}

// HasName is Has for a topic known only by its name.
func (m *Image) HasName(topic string, partition int32) bool {
	return m.Topic(topic).Partition(partition) != nil
}
