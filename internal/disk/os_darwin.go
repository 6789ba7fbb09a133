package disk

// Reserve does nothing: APFS copies on write, so no reservation guarantees a later write.
func (f *osFile) Reserve(int64) error { return nil }
