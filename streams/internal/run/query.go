package run

import (
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/streams/internal/assign"
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/member"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// view is what queries see. It is immutable.
type view struct {
	layout *layout
	self   task.Owner
	peers  []member.Peer
	tables map[state.ID]state.Reader
}

// publish shows queries the tables of the running tasks. The global tables must be loaded.
func (s *session) publish() {
	v := &view{
		layout: s.layout, peers: s.generation.Peers, tables: map[state.ID]state.Reader{},
		self: task.Owner{Instance: s.db.Instance(), Endpoint: s.cfg.Endpoint, Local: true},
	}
	for _, g := range s.globals {
		v.tables[state.ID{Store: g.node.Stores[0].Name}] = globalRows{g.table}
	}
	for _, u := range s.units {
		for i := range u.stores {
			v.tables[state.ID{Store: u.part.Stores[i].Name, Partition: u.id.Partition}] = u.tables[i]
		}
	}
	s.view.Store(v)
}

// Host answers queries.
func (in *Instance) Host() task.HostFuncs {
	return task.HostFuncs{Partitions: in.partitions, Table: in.table, Owner: in.owner}
}

// locate returns the current view and a store's part, which is -1 for a global store.
func (in *Instance) locate(store *graph.Store) (*view, int, error) {
	part := slices.IndexFunc(in.plan.Parts, func(p *graph.Part) bool { return slices.Contains(p.Stores, store) })
	if part < 0 && !slices.ContainsFunc(in.plan.Globals, func(n *graph.Node) bool { return n.Stores[0] == store }) {
		return nil, 0, fmt.Errorf("the store %s is not used by this application's topology", store.Name)
	}
	v := in.view.Load()
	if v == nil {
		return nil, 0, task.ErrNotReady
	}
	return v, part, nil
}

func (in *Instance) partitions(store *graph.Store) (int32, error) {
	v, part, err := in.locate(store)
	switch {
	case err != nil:
		return 0, err
	case part < 0:
		return 1, nil
	}
	return v.layout.Tasks[part], nil
}

func (in *Instance) table(store *graph.Store, partition int32) (state.Reader, error) {
	v, part, err := in.locate(store)
	if err != nil {
		return nil, err
	}
	if table := v.tables[state.ID{Store: store.Name, Partition: partition}]; table != nil {
		return table, nil
	}
	if owner, err := v.owner(assign.TaskID{Part: part, Partition: partition}); err != nil || owner.Local {
		return nil, task.ErrNotReady
	}
	return nil, task.ErrNotHere
}

func (in *Instance) owner(store *graph.Store, partition int32) (task.Owner, error) {
	v, part, err := in.locate(store)
	switch {
	case err != nil:
		return task.Owner{}, err
	case part < 0:
		return v.self, nil
	}
	return v.owner(assign.TaskID{Part: part, Partition: partition})
}

func (v *view) owner(id assign.TaskID) (owner task.Owner, _ error) {
	for _, peer := range v.peers {
		if slices.Contains(peer.Active, id) {
			owner.Instance, owner.Endpoint, owner.Local = peer.Instance, peer.Endpoint, peer.Instance == v.self.Instance
		} else if slices.Contains(peer.Standby, id) {
			owner.Standbys = append(owner.Standbys, peer.Endpoint)
		}
	}
	if owner.Instance == "" {
		return task.Owner{}, task.ErrNotReady
	}
	return owner, nil
}
