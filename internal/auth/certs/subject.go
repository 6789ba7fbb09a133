package certs

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// keywords are the only types that RFC 2253 names. Any other, even an e-mail address, is written as numbers.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// The suffix tells encoding/asn1 the type's tag.
type attributeSET []attribute

// Subject writes a certificate's subject as Java's X500Principal does, since
// ACLs hold that text. crypto/x509 would reorder it and name more types.
func Subject(cert *x509.Certificate) (string, error) {
	var sets []attributeSET
	if _, err := asn1.Unmarshal(cert.RawSubject, &sets); err != nil {
		return "", fmt.Errorf("the certificate's subject is malformed: %w", err)
	}
	var names []string
	for _, set := range slices.Backward(sets) {
		var parts []string
		for _, a := range set {
			parts = append(parts, a.String())
		}
		names = append(names, strings.Join(parts, "+"))
	}
	return strings.Join(names, ","), nil
}

func (a attribute) String() string {
	keyword, named := keywords[a.Type.String()]
	if !named {
		keyword = a.Type.String()
	}
	if text, ok := textOf(a.Value); ok && named {
		return keyword + "=" + escape(text)
	}
	return keyword + "=#" + hex.EncodeToString(a.Value.FullBytes)
}

func textOf(v asn1.RawValue) (string, bool) {
	var units []uint16
	switch v.Tag {
	case asn1.TagUTF8String, asn1.TagPrintableString, asn1.TagIA5String, asn1.TagGeneralString:
		return string(v.Bytes), true
	case asn1.TagT61String:
		for _, b := range v.Bytes {
			units = append(units, uint16(b))
		}
	case asn1.TagBMPString:
		for rest := v.Bytes; len(rest) >= 2; rest = rest[2:] {
			units = append(units, binary.BigEndian.Uint16(rest))
		}
	default:
		return "", false
	}
	return string(utf16.Decode(units)), true
}

func escape(text string) string {
	const blanks = " \r"
	first, end := len(text)-len(strings.TrimLeft(text, blanks)), len(strings.TrimRight(text, blanks))
	var out strings.Builder
	for i, r := range text {
		switch {
		case r == 0:
			out.WriteString(`\00`)
			continue
		case i < first || i >= end || strings.ContainsRune(`,=+<>#;"\`, r):
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
