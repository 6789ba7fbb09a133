// Package gssapi is SASL's GSSAPI (RFC 4752) over Kerberos 5 (RFC 4121), as a server
// and as a client. No other package of the program uses gokrb5.
//
// # Contract
//
// The server needs a keytab and never calls the KDC. Keytabs and ticket caches are
// read whenever they are needed, so replacing one takes effect at once. Session keys
// must be AES. No security layer is offered; TLS is for that. Nothing runs in the
// background. The library's panics become errors, and no error holds a key.
package gssapi

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
)

// Server is the mechanism on one listener.
type Server struct {
	env     auth.Env
	keytab  string
	service name
	skew    time.Duration
	rules   rules
	replays *replayCache
}

// NewServer fails unless the keytab has a key of the service's principal.
func NewServer(m config.Mechanism, env auth.Env) (*Server, error) {
	options := m.JAAS.Options
	if options["keyTab"] == "" || options["principal"] == "" {
		return nil, errors.New("GSSAPI needs the options keyTab and principal in the listener's gssapi.sasl.jaas.config; " +
			"if Kerberos is not wanted, set sasl.enabled.mechanisms")
	}
	conf, err := loadConfig(m.Kerberos, env)
	if err != nil {
		return nil, err
	}
	s := &Server{env: env, keytab: options["keyTab"], skew: conf.LibDefaults.Clockskew, replays: &replays}
	if s.service, err = parseName(options["principal"], conf.LibDefaults.DefaultRealm); err != nil {
		return nil, err
	}
	home := conf.LibDefaults.DefaultRealm
	if home == "" {
		home = s.service.realm
	}
	if s.rules, err = parseRules(m.Kerberos.NameRules, home); err != nil {
		return nil, fmt.Errorf("sasl.kerberos.principal.to.local.rules: %w", err)
	}
	if _, err := loadKeytab(s.keytab, s.service, env); err != nil {
		return nil, err
	}
	return s, nil
}

// Close does nothing, as the server holds nothing open.
func (s *Server) Close() {}

// Start implements auth.Mechanism.
func (s *Server) Start() auth.Conversation { return &conversation{server: s} }

type stage int

const (
	awaitTicket stage = iota
	// awaitAssent follows the server's proof of itself, which the client answers with nothing.
	awaitAssent
	awaitChoice
	over
)

type conversation struct {
	server  *Server
	stage   stage
	client  name
	user    string
	session session
}

func (c *conversation) Step(_ context.Context, token []byte) ([]byte, *auth.Login, error) {
	reply, login, err := c.step(token)
	if err != nil {
		c.stage = over
		return nil, nil, &auth.LoginError{User: c.client.String(), Cause: err}
	}
	return reply, login, nil
}

func (c *conversation) step(token []byte) (reply []byte, login *auth.Login, err error) {
	defer contain(&err, "the Kerberos message")
	if len(token) > maxTokenBytes {
		return nil, nil, fmt.Errorf("the Kerberos message is longer than the limit of %d bytes", maxTokenBytes)
	}
	switch {
	case c.stage == awaitTicket:
		reply, err = c.accept(token)
	case c.stage == awaitAssent && len(token) == 0:
		reply, err = c.offer()
	case c.stage == awaitChoice:
		if err = c.checkChoice(token); err == nil {
			c.stage = over
			return []byte{}, &auth.Login{Principal: auth.User(c.user)}, nil
		}
	default:
		err = errors.New("the GSSAPI message is out of turn")
	}
	return reply, nil, err
}

// accept answers an AP-REQ.
func (c *conversation) accept(token []byte) ([]byte, error) {
	request, err := c.server.open(token)
	if err != nil {
		return nil, err
	}
	ticket, proof := &request.Ticket.DecryptedEncPart, &request.Authenticator
	c.client = name{ticket.CName.NameString, ticket.CRealm}
	if err := c.server.check(ticket, proof, time.Now()); err != nil {
		return nil, err
	}
	c.session = session{key: ticket.Key, acceptor: true, sequence: uint64(uint32(proof.SeqNumber))}
	if len(proof.SubKey.KeyValue) > 0 {
		c.session.key = proof.SubKey
	}
	if err := checkKey(c.session.key); err != nil {
		return nil, err
	}
	if c.user, err = c.server.rules.apply(c.client); err != nil {
		return nil, err
	}
	// This flag is sealed in the authenticator, while anyone can change the AP-REQ's options.
	mutual := binary.LittleEndian.Uint32(proof.Cksum.Checksum[checksumFlagsAt:])&flagMutual != 0
	err = c.server.replays.add(request.EncryptedAuthenticator.Cipher, proof.CTime.Add(c.server.skew+time.Second))
	// A mutual exchange ends under a new key of ours, so a replay cannot finish it anyway.
	if err != nil && (!mutual || !errors.Is(err, errReplaysFull)) {
		return nil, err
	}
	if !mutual && !hasFlag(request.APOptions.Bytes, flags.APOptionMutualRequired) {
		return c.offer()
	}
	return c.prove(ticket.Key, proof)
}

// open decrypts the ticket and the authenticator of an AP-REQ.
func (s *Server) open(token []byte) (*messages.APReq, error) {
	body, err := unframe(token, idRequest)
	if err != nil {
		return nil, err
	}
	var request messages.APReq
	if request.Unmarshal(body) != nil {
		return nil, errors.New("the Kerberos message is not an AP-REQ")
	}
	ticket := &request.Ticket
	if target := (name{ticket.SName.NameString, ticket.Realm}); !target.equal(s.service) {
		return nil, fmt.Errorf("the ticket is for %.200q, not for %s", target, s.service)
	}
	table, err := loadKeytab(s.keytab, s.service, s.env)
	if err != nil {
		return nil, err
	}
	key, _, err := table.GetEncryptionKey(ticket.SName, ticket.Realm, ticket.EncPart.KVNO, ticket.EncPart.EType)
	if err != nil {
		return nil, fmt.Errorf("the keytab has no key of version %d and type %d, which the ticket needs", ticket.EncPart.KVNO, ticket.EncPart.EType)
	}
	if ticket.Decrypt(key) != nil {
		return nil, errors.New("the keytab's key does not open the ticket")
	}
	if request.DecryptAuthenticator(ticket.DecryptedEncPart.Key) != nil {
		return nil, errors.New("the ticket's key does not open the authenticator")
	}
	return &request, nil
}

func (s *Server) check(ticket *messages.EncTicketPart, proof *types.Authenticator, now time.Time) error {
	start := ticket.StartTime
	if start.IsZero() {
		start = ticket.AuthTime
	}
	switch {
	case proof.CRealm != ticket.CRealm || !proof.CName.Equal(ticket.CName):
		return errors.New("the authenticator names another client than the ticket")
	case hasFlag(ticket.Flags.Bytes, flags.Invalid) || start.Sub(now) > s.skew:
		return errors.New("the ticket is not valid yet")
	case now.Sub(ticket.EndTime) > s.skew:
		return fmt.Errorf("the ticket expired at %s", ticket.EndTime.UTC().Format(time.RFC3339))
	case now.Sub(proof.CTime).Abs() > s.skew:
		return fmt.Errorf("the client's clock is off by more than %s", s.skew)
	case proof.Cksum.CksumType != chksumtype.GSSAPI || len(proof.Cksum.Checksum) < checksumBytes:
		return errors.New("the authenticator is not GSSAPI's")
	}
	return nil
}

// prove returns the AP-REP, which shows that the server could open the ticket.
func (c *conversation) prove(ticketKey types.EncryptionKey, proof *types.Authenticator) ([]byte, error) {
	random := make([]byte, 4+len(c.session.key.KeyValue))
	if _, err := io.ReadFull(c.server.env.Random, random); err != nil {
		return nil, err
	}
	// Some peers read the number as signed, and a zero would be left out.
	c.session.sequence = uint64(binary.BigEndian.Uint32(random)>>2) + 1
	c.session.key.KeyValue, c.session.acceptorKey = random[4:], true
	c.stage = awaitAssent
	return marshalReply(ticketKey, messages.EncAPRepPart{
		CTime: proof.CTime, Cusec: proof.Cusec, Subkey: c.session.key, SequenceNumber: int64(c.session.sequence),
	})
}

func (c *conversation) offer() ([]byte, error) {
	c.stage = awaitChoice
	return c.session.wrap([]byte(noLayer))
}

// checkChoice reads the security layer that the client chose, and whom it wants to act as.
func (c *conversation) checkChoice(token []byte) error {
	choice, err := c.session.unwrap(token)
	if err != nil {
		return err
	}
	if len(choice) < len(noLayer) || choice[0] != noLayer[0] {
		return errors.New("the client wants a GSSAPI security layer; use SASL_SSL for that")
	}
	switch actAs := strings.TrimSuffix(string(choice[len(noLayer):]), "\x00"); actAs {
	case "", c.user, c.client.String(), c.client.local():
		return nil
	default:
		return fmt.Errorf("the client may not act as %.100q", actAs)
	}
}
