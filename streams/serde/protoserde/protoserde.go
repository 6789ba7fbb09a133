// Package protoserde is the serde for Protocol Buffers. It is a package of its
// own so that only those who use it link the protobuf runtime.
//
// The bytes are the plain message, without the prefix that a schema registry's serializers add.
package protoserde

import (
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/streams/serde"
)

// New returns the serde of a generated message type, as in New[*pb.Order](). A nil message is a
// null, and an empty one is not.
//
// One build of a program gives equal messages equal bytes, but protobuf does not promise
// that across releases or languages, so a message makes a poor key.
func New[M interface {
	*T
	proto.Message
}, T any]() serde.Serde[M] {
	return serde.New(
		func(dst []byte, m M) ([]byte, error) {
			return proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, m)
		},
		func(data []byte) (M, error) {
			m := M(new(T))
			if err := proto.Unmarshal(data, m); err != nil {
				return nil, err
			}
			return m, nil
		})
}
