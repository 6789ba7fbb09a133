package txns

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

const (
	title = "Transactions"
	// namedPartitions is how many a row names. The id's own page has them all.
	namedPartitions = 3
)

var listPage = web.NewPage[listView](files, "templates/list.html", "templates/parts.html")

type listView struct {
	// All counts the ids, and States those in each state.
	All    int
	States map[string]int
	List   web.List[txn]
	// Trouble is why some ids are missing.
	Trouble error
}

// txn is a transactional id as templates need it.
type txn struct{ admin.Txn }

// Started is zero unless a transaction is open.
func (t txn) Started() time.Time { return timeOf(t.StartTimestamp) }

// Timeout is how long the coordinator lets a transaction stay open.
func (t txn) Timeout() time.Duration { return time.Duration(t.TimeoutMs) * time.Millisecond }

// Named returns the first few partitions.
func (t txn) Named() []admin.TopicPartition { return t.Pending[:min(len(t.Pending), namedPartitions)] }

// Unnamed counts the other partitions.
func (t txn) Unnamed() int { return len(t.Pending) - len(t.Named()) }

func list(r *web.Request) error {
	c := clusterOf(r)
	listed, err := c.ListTxns(r.Context(), nil)
	if err != nil && len(listed) == 0 {
		return err
	}
	view := listView{All: len(listed), States: map[string]int{}, Trouble: err}
	state := r.FormValue("state")
	var chosen []kadm.ListedTransaction
	for _, t := range listed {
		if view.States[t.State]++; state == "" || t.State == state {
			chosen = append(chosen, t)
		}
	}
	page := web.Paginate(r, chosen, func(t kadm.ListedTransaction) string { return t.TxnID + " " + strconv.FormatInt(t.ProducerID, 10) })
	ids := make([]string, len(page.Items))
	for i, t := range page.Items {
		ids[i] = t.TxnID
	}
	var rows []txn
	for _, t := range c.Txns(r.Context(), ids...) {
		if t.Err == nil {
			rows = append(rows, txn{t})
		} else if _, expired := errors.AsType[admin.MissingTxnError](t.Err); !expired {
			view.Trouble = cmp.Or(view.Trouble, t.Err)
		}
	}
	view.List = web.WithItems(page, rows)
	return listPage.Render(r, title, view)
}
