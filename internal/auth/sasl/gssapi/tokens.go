package gssapi

import (
	"bytes"
	"crypto/hmac"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

const (
	// maxTokenBytes has room for Active Directory's largest ticket, and a delegated one.
	maxTokenBytes = 128 << 10

	kerberosOID = "\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02"
	idRequest   = "\x01\x00"
	idReply     = "\x02\x00"
	idWrap      = "\x05\x04"

	// noLayer is both the offer and the choice of no security layer, and so of no buffer size.
	noLayer = "\x01\x00\x00\x00"

	// The authenticator's checksum (RFC 4121, 4.1.1).
	checksumBytes   = 24
	checksumFlagsAt = 20
	flagMutual      = 2
	flagIntegrity   = 32

	// A wrap token's header (RFC 4121, 4.2.6.2).
	wrapHeaderBytes = 16
	wrapByAcceptor  = 1
	wrapSealed      = 2
	wrapAcceptorKey = 4
)

// contain, deferred, turns a panic into an error: gokrb5 trusts the lengths that it reads.
func contain(err *error, what string) {
	if recover() != nil {
		*err = errors.New(what + " is malformed")
	}
}

func hasFlag(bits []byte, flag int) bool {
	return flag/8 < len(bits) && bits[flag/8]&(0x80>>(flag%8)) != 0
}

// frame wraps a Kerberos message as a context token (RFC 2743, 3.1).
func frame(id string, message []byte) []byte {
	return asn1tools.AddASNAppTag(append([]byte(kerberosOID+id), message...), 0)
}

func unframe(token []byte, id string) ([]byte, error) {
	var outer asn1.RawValue
	rest, err := asn1.Unmarshal(token, &outer)
	message, ok := bytes.CutPrefix(outer.Bytes, []byte(kerberosOID+id))
	if err != nil || !ok || len(rest) > 0 || outer.Class != asn1.ClassApplication || outer.Tag != 0 {
		return nil, errors.New("the message is not the Kerberos token that was due")
	}
	return message, nil
}

// marshalReply makes an AP-REP, which gokrb5 can only read.
func marshalReply(key types.EncryptionKey, part messages.EncAPRepPart) ([]byte, error) {
	plain, err := asn1.Marshal(part)
	if err != nil {
		return nil, err
	}
	sealed, err := crypto.GetEncryptedData(asn1tools.AddASNAppTag(plain, asnAppTag.EncAPRepPart), key, keyusage.AP_REP_ENCPART, 0)
	if err != nil {
		return nil, err
	}
	reply, err := asn1.Marshal(messages.APRep{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REP, EncPart: sealed})
	if err != nil {
		return nil, err
	}
	return frame(idReply, asn1tools.AddASNAppTag(reply, asnAppTag.APREP)), nil
}

// checkKey refuses the ciphers before AES, which are broken and have tokens of another form.
func checkKey(key types.EncryptionKey) error {
	size := map[int32]int{
		etypeID.AES128_CTS_HMAC_SHA1_96: 16, etypeID.AES256_CTS_HMAC_SHA1_96: 32,
		etypeID.AES128_CTS_HMAC_SHA256_128: 16, etypeID.AES256_CTS_HMAC_SHA384_192: 32,
	}[key.KeyType]
	if size == 0 || len(key.KeyValue) != size {
		return fmt.Errorf("the session key has the encryption type %d; only AES is supported", key.KeyType)
	}
	return nil
}

// session is one side of an established context. Each side wraps a single message.
type session struct {
	key      types.EncryptionKey
	acceptor bool
	// acceptorKey says that the key came in the AP-REP.
	acceptorKey bool
	sequence    uint64
}

// direction returns the flags and the key usage of a token from the acceptor, or to it.
func (s *session) direction(byAcceptor bool) (flags byte, usage uint32) {
	if s.acceptorKey {
		flags = wrapAcceptorKey
	}
	if byAcceptor {
		return flags | wrapByAcceptor, keyusage.GSSAPI_ACCEPTOR_SEAL
	}
	return flags, keyusage.GSSAPI_INITIATOR_SEAL
}

// wrap signs a message, without hiding it.
func (s *session) wrap(message []byte) ([]byte, error) {
	cipher, err := crypto.GetEtype(s.key.KeyType)
	if err != nil {
		return nil, err
	}
	flags, usage := s.direction(s.acceptor)
	header := binary.BigEndian.AppendUint64(append([]byte(idWrap), flags, 0xff, 0, 0, 0, 0), s.sequence)
	sum, err := cipher.GetChecksumHash(s.key.KeyValue, slices.Concat(message, header), usage)
	if err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint16(header[4:], uint16(len(sum)))
	return slices.Concat(header, message, sum), nil
}

var errBadWrap = errors.New("the GSSAPI wrap token was not made by the peer with the session's key")

// unwrap returns the peer's message. Its sequence number is not checked: there is only
// one message, and Go's clients number it 0 whatever they announced.
func (s *session) unwrap(token []byte) ([]byte, error) {
	flags, usage := s.direction(!s.acceptor)
	if len(token) <= wrapHeaderBytes || string(token[:2]) != idWrap || token[3] != 0xff ||
		token[2]&(wrapByAcceptor|wrapAcceptorKey) != flags {
		return nil, errBadWrap
	}
	cipher, err := crypto.GetEtype(s.key.KeyType)
	if err != nil {
		return nil, err
	}
	header, body := bytes.Clone(token[:wrapHeaderBytes]), token[wrapHeaderBytes:]
	extra, rotation := int(binary.BigEndian.Uint16(header[4:])), int(binary.BigEndian.Uint16(header[6:]))%len(body)
	body = slices.Concat(body[rotation:], body[:rotation])
	clear(header[6:8])

	if header[2]&wrapSealed != 0 {
		plain, err := crypto.DecryptMessage(body, s.key, usage)
		plain, intact := bytes.CutSuffix(plain, header)
		if err != nil || !intact || extra > len(plain) {
			return nil, errBadWrap
		}
		return plain[:len(plain)-extra], nil
	}
	if extra > len(body) {
		return nil, errBadWrap
	}
	clear(header[4:6])
	message, sum := body[:len(body)-extra], body[len(body)-extra:]
	want, err := cipher.GetChecksumHash(s.key.KeyValue, slices.Concat(message, header), usage)
	if err != nil || !hmac.Equal(sum, want) {
		return nil, errBadWrap
	}
	return message, nil
}
