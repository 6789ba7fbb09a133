package gssapi

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	fsasl "github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
)

// NewClient returns a mechanism that logs in from a keytab or a ticket cache, and makes
// the broker prove itself too. gokrb5 dials the KDC itself, not through env.
func NewClient(m config.Mechanism, env auth.Env) (fsasl.Mechanism, error) {
	service, option := m.Kerberos.ServiceName, m.JAAS.Options["serviceName"]
	switch {
	case service == "" && option == "":
		return nil, errors.New("GSSAPI needs sasl.kerberos.service.name, which is usually kafka")
	case service == "":
		service = option
	case option != "" && option != service:
		return nil, errors.New("sasl.kerberos.service.name and serviceName in sasl.jaas.config differ")
	}
	source, err := newKDC(m, env)
	if err != nil {
		return nil, err
	}
	return &client{service: service, tickets: &wallet{fetch: source.ticket, keep: m.Kerberos.MinRelogin, held: map[string]heldTicket{}}}, nil
}

type client struct {
	service string
	tickets *wallet
}

func (*client) Name() string { return "GSSAPI" }

func (c *client) Authenticate(ctx context.Context, address string) (fsasl.Session, []byte, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	}
	service := c.service + "/" + strings.ToLower(host)
	t, err := c.tickets.get(ctx, service)
	if err != nil {
		return nil, nil, fmt.Errorf("getting a Kerberos ticket for %s: %w", service, err)
	}
	return initiate(t)
}

// initiator is the client's side of one exchange.
type initiator struct {
	proof   types.Authenticator
	session session
	// proved is set once the broker has shown that it could open the ticket.
	proved bool
}

func initiate(t *ticket) (_ fsasl.Session, token []byte, err error) {
	defer contain(&err, "the Kerberos ticket")
	if err := checkKey(t.key); err != nil {
		return nil, nil, err
	}
	proof, err := types.NewAuthenticator(t.client.realm, types.PrincipalName{NameType: nametype.KRB_NT_PRINCIPAL, NameString: t.client.parts})
	if err != nil {
		return nil, nil, err
	}
	// The checksum starts with the length of the channel bindings' hash, which stays zero.
	proof.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: make([]byte, checksumBytes)}
	proof.Cksum.Checksum[0] = 16
	binary.LittleEndian.PutUint32(proof.Cksum.Checksum[checksumFlagsAt:], flagMutual|flagIntegrity)
	request, err := messages.NewAPReq(t.sealed, t.key, proof)
	if err != nil {
		return nil, nil, err
	}
	types.SetFlag(&request.APOptions, flags.APOptionMutualRequired)
	message, err := request.Marshal()
	if err != nil {
		return nil, nil, err
	}
	return &initiator{proof: proof, session: session{key: t.key, sequence: uint64(proof.SeqNumber)}}, frame(idRequest, message), nil
}

func (i *initiator) Challenge(token []byte) (done bool, answer []byte, err error) {
	defer contain(&err, "the broker's Kerberos message")
	if !i.proved {
		return false, []byte{}, i.checkReply(token)
	}
	offer, err := i.session.unwrap(token)
	if err != nil {
		return false, nil, err
	}
	if len(offer) != len(noLayer) || offer[0]&noLayer[0] == 0 {
		return false, nil, errors.New("the broker insists on a GSSAPI security layer")
	}
	answer, err = i.session.wrap([]byte(noLayer))
	return err == nil, answer, err
}

func (i *initiator) checkReply(token []byte) error {
	message, err := unframe(token, idReply)
	if err != nil {
		return err
	}
	var reply messages.APRep
	var part messages.EncAPRepPart
	if reply.Unmarshal(message) != nil {
		return errors.New("the broker's Kerberos message is not an AP-REP")
	}
	plain, err := crypto.DecryptEncPart(reply.EncPart, i.session.key, keyusage.AP_REP_ENCPART)
	if err != nil || part.Unmarshal(plain) != nil || part.CTime.Unix() != i.proof.CTime.Unix() || part.Cusec != i.proof.Cusec {
		return errors.New("the broker did not prove that it holds the service's key")
	}
	if len(part.Subkey.KeyValue) > 0 {
		i.session.key, i.session.acceptorKey = part.Subkey, true
	}
	i.proved = true
	return checkKey(i.session.key)
}
