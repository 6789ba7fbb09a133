package web

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Request is a request of a caller who has been let in. Its context bounds the handler's time.
type Request struct {
	*http.Request
	W http.ResponseWriter
	// User is the caller's principal, such as User:alice.
	User string
	// Client and Admin act as the caller. The caller's other requests share them, so
	// they are not for consuming or producing, and must not be closed or kept.
	Client *kgo.Client
	Admin  *kadm.Client

	viewer
	site *Site
	// own are the clients that NewClient has made.
	own []*kgo.Client
	// begun is set once part of the response has been written.
	begun bool
}

// NewClient returns a further client that acts as the caller. It is closed when the handler returns.
func (r *Request) NewClient(opts ...kgo.Opt) (*kgo.Client, error) {
	client, err := r.site.clients.open(r.who, opts...)
	if err == nil {
		r.own = append(r.own, client)
	}
	return client, err
}

// PathValue returns the name that [Path] has made a segment of.
func (r *Request) PathValue(name string) string { return nameIn(r.Request.PathValue(name)) }

// MayOnCluster asks a broker whether the caller is allowed an operation on the cluster.
func (r *Request) MayOnCluster(op kmsg.ACLOperation) (bool, error) {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeClusterAuthorizedOperations = true
	resp, err := req.RequestWith(r.Context(), r.Client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return false, fmt.Errorf("asking what %s may do: %w", r.User, err)
	}
	return resp.ClusterAuthorizedOperations&(1<<op) != 0, nil
}

func (r *Request) within(limit time.Duration, handle func(*Request) error) error {
	ctx, cancel := context.WithTimeout(r.Context(), limit)
	defer cancel()
	r.Request = r.WithContext(ctx)
	return r.withClients(handle)
}

func (r *Request) withClients(handle func(*Request) error) error {
	if err := CheckNames(r.URL.Query()); err != nil {
		return err
	} else if len(r.URL.Path) > maxNameBytes {
		return errLongName
	}
	shared, fresh, err := r.site.clients.borrow(r.who)
	if err != nil {
		return err
	}
	defer func() {
		for _, client := range r.own {
			client.Close()
		}
		r.site.clients.giveBack(shared)
	}()
	// A page must show every change that was made before it was asked for.
	time.Sleep(time.Until(fresh))
	r.User, r.Client, r.Admin = string(r.who.Principal), shared.client, kadm.NewClient(shared.client)
	return handle(r)
}
