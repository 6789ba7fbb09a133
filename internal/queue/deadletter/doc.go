// Package deadletter writes the records that a share group has given up on to
// the group's dead-letter topic, as KIP-1191 describes.
//
// Letters from partition p go to partition p modulo the topic's count, at least
// once, with the time of writing and the headers of package header. No client's
// ACLs are involved, so the topic must have a name with the brokers' prefix and
// must itself be set to take dead letters. Both the sender and the partition's
// leader check that at every write.
//
// A fault in the topic fails the write, and the caller tries again. A fault in
// one record never does: if it is too large, or no longer in its log, its letter
// goes without it and says why. A record of the dead-letter topic itself gets no
// letter, since it is there already and a copy would go round for ever.
package deadletter
