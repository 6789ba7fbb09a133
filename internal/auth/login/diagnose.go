package login

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// probeTimeout bounds all the questions of one diagnosis.
	probeTimeout = 2 * time.Second
	// maxProbeReplyBytes is far more than any list of mechanisms or requests.
	maxProbeReplyBytes = 16 << 10
)

// Cause is a way in which a client's settings do not suit a listener.
type Cause int

// The causes that Diagnose tells apart.
const (
	NeedsTLS Cause = iota + 1
	HasNoTLS
	Untrusted
	Misnamed
	NeedsCertificate
	CertificateRefused
	NeedsSASL
	HasNoSASL
	WrongMechanism
	WrongCredentials
)

// MismatchError is a failure that trying again cannot cure.
type MismatchError struct {
	Cause Cause
	text  string
}

func (m *MismatchError) Error() string { return m.text }

func mismatchf(cause Cause, format string, args ...any) *MismatchError {
	return &MismatchError{cause, fmt.Sprintf(format, args...)}
}

// Diagnose explains the failure of a first exchange with address, or returns nil
// if the settings are not known to be at fault. Listeners mostly hang up without
// a word, so it connects again to ask.
func (l *Login) Diagnose(ctx context.Context, address string, failure error) *MismatchError {
	if _, own := errors.AsType[CredentialsError](failure); own {
		return nil
	}
	if errors.Is(failure, kerr.SaslAuthenticationFailed) && l.mechanism != nil {
		return mismatchf(WrongCredentials, "it refused the %s login (%s)", l.mechanism.Name(), kerr.SaslAuthenticationFailed.Message)
	}
	if m := l.judgeTLS(failure); m != nil {
		return m
	}
	if errors.Is(failure, context.DeadlineExceeded) || errors.Is(failure, context.Canceled) || errors.Is(failure, syscall.ECONNREFUSED) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	offered, err := l.askMechanisms(ctx, address)
	switch {
	case err == nil:
		return l.judgeSASL(offered)
	case l.tls != nil:
		return l.judgeTLS(err)
	case l.speaksTLS(ctx, address):
		return mismatchf(NeedsTLS, "it expects TLS")
	}
	return nil
}

func (l *Login) judgeTLS(err error) *MismatchError {
	unverified, _ := errors.AsType[*tls.CertificateVerificationError](err)
	if misnamed, ok := errors.AsType[x509.HostnameError](err); ok && unverified != nil {
		leaf := unverified.UnverifiedCertificates[0]
		names := slices.Clone(leaf.DNSNames)
		for _, ip := range leaf.IPAddresses {
			names = append(names, ip.String())
		}
		if len(names) == 0 {
			names = []string{leaf.Subject.CommonName}
		}
		return mismatchf(Misnamed, "its certificate does not name %s, but [%s]", misnamed.Host, strings.Join(names, ", "))
	}
	if unverified != nil {
		return mismatchf(Untrusted, "its certificate is not trusted: %v", unverified.Err)
	}
	if alert := alertOf(err); strings.Contains(alert, "certificate") {
		if l.hasCertificate {
			return mismatchf(CertificateRefused, "it refused the client certificate (%s)", alert)
		}
		return mismatchf(NeedsCertificate, "it requires a client certificate")
	}
	_, inHandshake := errors.AsType[handshakeError](err)
	_, garbled := errors.AsType[tls.RecordHeaderError](err)
	if inHandshake && (garbled || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)) {
		return mismatchf(HasNoTLS, "it broke off the TLS handshake, as a listener without TLS does")
	}
	return nil
}

// alertOf returns the text of the peer's TLS alert, whose type crypto/tls does not export.
func alertOf(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return op.Err.Error()
	}
	return ""
}

func (l *Login) judgeSASL(offered []string) *MismatchError {
	switch list := strings.Join(offered, ", "); {
	case l.mechanism == nil && len(offered) > 0:
		return mismatchf(NeedsSASL, "it requires a SASL login, and offers %s", list)
	case l.mechanism == nil:
		return nil
	case len(offered) == 0:
		return mismatchf(HasNoSASL, "it takes no SASL login")
	case !slices.Contains(offered, l.mechanism.Name()):
		return mismatchf(WrongMechanism, "it does not offer %s, only %s", l.mechanism.Name(), list)
	}
	return nil
}

func (l *Login) speaksTLS(ctx context.Context, address string) bool {
	conn, err := l.open(ctx, address, func(host string) *tls.Config { return &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12} })
	if err == nil {
		_ = conn.Close()
	}
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || unverified || alertOf(err) != ""
}

// askMechanisms returns those of a listener, or none if it has no SASL. franz-go
// reads that list too, but keeps it to itself.
func (l *Login) askMechanisms(ctx context.Context, address string) ([]string, error) {
	body, err := l.exchange(ctx, address, &kmsg.SASLHandshakeRequest{Version: 1})
	if err != nil {
		return nil, err
	}
	resp := kmsg.SASLHandshakeResponse{Version: 1}
	if err := resp.ReadFrom(body); err != nil || resp.ErrorCode == kerr.IllegalSaslState.Code {
		return nil, err
	}
	return resp.SupportedMechanisms, nil
}

// Greet sends a listener the request that comes before any login, on a new
// connection. If the answer has an error code, it has nothing else.
func (l *Login) Greet(ctx context.Context, address string, req *kmsg.ApiVersionsRequest) (*kmsg.ApiVersionsResponse, error) {
	body, err := l.exchange(ctx, address, req)
	if err != nil {
		return nil, err
	}
	resp := &kmsg.ApiVersionsResponse{Version: req.Version}
	// A refusal of the version comes in another version, but each begins with its code.
	if len(body) >= 2 && binary.BigEndian.Uint16(body) != 0 {
		resp.ErrorCode = int16(binary.BigEndian.Uint16(body))
		return resp, nil
	}
	return resp, resp.ReadFrom(body)
}

// exchange returns the body of the reply to a request whose reply has the oldest header.
func (l *Login) exchange(ctx context.Context, address string, req kmsg.Request) (body []byte, err error) {
	conn, err := l.Open(ctx, address)
	if err != nil {
		return nil, err
	}
	defer func() {
		if _ = conn.Close(); err != nil && ctx.Err() != nil {
			err = ctx.Err()
		}
	}()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	// If the write fails, the read finds the alert that says why.
	_, _ = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 0))
	var header struct{ Size, Correlation uint32 }
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	const correlationBytes = 4
	if header.Size < correlationBytes || header.Size > maxProbeReplyBytes || header.Correlation != 0 {
		return nil, errors.New("the answer is not Kafka's")
	}
	body = make([]byte, header.Size-correlationBytes)
	_, err = io.ReadFull(conn, body)
	return body, err
}
