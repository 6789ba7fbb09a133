package admin

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Registration is a broker as the cluster knows it.
type Registration struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Rack    string `json:"rack"`
	Fenced  bool   `json:"-"`
}

// FencedProblem says what it means that the broker is fenced.
func (r Registration) FencedProblem() string {
	return fmt.Sprintf("broker %d is fenced: it is down or cut off from the controller", r.ID)
}

// Roster lists the registered brokers in order of id, fenced ones too.
type Roster struct {
	ClusterID string
	Brokers   []Registration
}

// DescribeRoster asks one broker, which gives the addresses of the listener that it is asked on.
func DescribeRoster(ctx context.Context, broker kmsg.Requestor) (Roster, error) {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeFencedBrokers = true
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return Roster{}, err
	}
	r := Roster{ClusterID: resp.ClusterID}
	for _, b := range resp.Brokers {
		r.Brokers = append(r.Brokers, Registration{b.NodeID, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), TextOf(b.Rack), b.IsFenced})
	}
	slices.SortFunc(r.Brokers, func(a, b Registration) int { return cmp.Compare(a.ID, b.ID) })
	return r, Refused(resp.ErrorCode, resp.ErrorMessage)
}

// Find looks a broker up by its id.
func (r Roster) Find(id int32) (Registration, bool) {
	if i := slices.IndexFunc(r.Brokers, func(b Registration) bool { return b.ID == id }); i >= 0 {
		return r.Brokers[i], true
	}
	return Registration{}, false
}

// Live returns the ids of the brokers that are not fenced.
func (r Roster) Live() (ids []int32) {
	for _, b := range r.Brokers {
		if !b.Fenced {
			ids = append(ids, b.ID)
		}
	}
	return ids
}
