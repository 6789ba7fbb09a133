package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/login"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/doctor"
)

// access is what the flags, the file or profile, and the environment come to.
type access struct {
	// source names the file or profile for messages, or is empty.
	source string
	// brokers are those of the properties, separated by commas.
	brokers string
	client  config.Client
	env     auth.Env
	login   *login.Login
}

// chooseFile returns the one file that counts. hasAddress says that the command
// line names the node to contact.
func (f *securityFlags) chooseFile(hasAddress bool) (p clientProperties, source string, err error) {
	if f.file != "" {
		p, err = config.ReadClientFile(f.file)
		return p, f.file, err
	}
	name := cmp.Or(f.profile, os.Getenv(profileVariable))
	asked := name != ""
	if !asked {
		if name, err = defaultProfile(); name == "" {
			return clientProperties{}, "", err
		}
	}
	p, err = readProfile(name)
	if !asked && hasAddress && p[config.BootstrapServersKey] != "" {
		// One cluster's password must not go to another unasked.
		return clientProperties{}, "", nil
	}
	return p, "profile " + name, err
}

// resolve reads the files, and asks for a password if one is missing.
func (f *securityFlags) resolve(hasAddress bool) (*access, error) {
	if f.resolved != nil {
		return f.resolved, nil
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	p, source, err := f.chooseFile(hasAddress)
	if err != nil {
		return nil, err
	}
	if err := f.apply(p, true); err != nil {
		return nil, err
	}
	a := &access{source: source, brokers: p[config.BootstrapServersKey], env: auth.Env{
		ReadFile: os.ReadFile, Random: rand.Reader,
		Logger: slog.New(slog.NewTextHandler(f.cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
		},
	}}
	if a.client, err = config.ParseClient(p); err != nil {
		return nil, err
	}
	// A provider's fault must come out before the wait for a first broker ends, or the broker gets the blame.
	backoff := &a.client.SASL.OAuth.LoginBackoff
	backoff.Max = min(backoff.Max, admin.ReachTimeout/4)
	if a.login, err = login.New(a.client, a.env); err != nil {
		return nil, err
	}
	f.resolved = a
	return a, nil
}

// mismatch words a failed first exchange that the settings are to blame for, and
// returns nil for any other.
func (a *access) mismatch(ctx context.Context, address string, failure error) error {
	m := a.login.Diagnose(ctx, address, failure)
	if m == nil {
		return nil
	}
	return fmt.Errorf("cannot connect to %s%s: %w; %s", address, a.origin(), m, doctor.Advice(m.Cause))
}

// tryLogin finds a mismatch ahead of a node's own kind of connection, whose errors
// do not keep their types. It leaves any other failure to that connection.
func (a *access) tryLogin(ctx context.Context, address string) error {
	if a.client.Protocol == config.Plaintext {
		return nil
	}
	client, err := kgo.NewClient(append(a.login.Options(), kgo.SeedBrokers(address), kgo.ClientID("klamm"), kgo.DisableClientMetrics())...)
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := admin.APIVersions(ctx, client.SeedBrokers()[0]); err != nil {
		return a.mismatch(ctx, address, err)
	}
	return nil
}

func (a *access) origin() string {
	if a.source == "" {
		return ""
	}
	return " with " + a.source
}

// adminError says what could not be done, and which operation on the cluster it
// takes if that is why. It returns nil if err is nil.
func (c *cluster) adminError(action, needed string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.ClusterAuthorizationFailed):
		err = admin.RefusalError{Code: kerr.ClusterAuthorizationFailed, Message: "that needs an ACL which allows " + needed + " on the cluster"}
	}
	return fmt.Errorf("cannot %s: %w", action, c.explainControl(err))
}
