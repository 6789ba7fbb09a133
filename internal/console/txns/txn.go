package txns

import (
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

var txnPage = web.NewPage[txnView](files, "templates/txn.html", "templates/parts.html")

type txnView struct {
	Txn    txn
	Places web.List[admin.TxnPlace]
	// Trouble is why some offsets are missing.
	Trouble error
}

// find describes the id that the address names.
func find(r *web.Request, c *admin.Cluster) (admin.Txn, error) {
	id := r.PathValue("id")
	t := c.Txns(r.Context(), id)[0]
	if _, missing := errors.AsType[admin.MissingTxnError](t.Err); missing {
		return t, web.NotFound("There is no transactional id %q.", id)
	}
	return t, web.Needs(t.Err, "DESCRIBE on the transactional id %s", id)
}

func show(r *web.Request) error {
	c := clusterOf(r)
	t, err := find(r, c)
	if err != nil {
		return err
	}
	described, trouble := c.DescribeTxns(r.Context(), t)
	places := web.Paginate(r, described[0].Partitions, func(p admin.TxnPlace) string { return p.Topic })
	return txnPage.Render(r, t.ID, txnView{txn{t}, places, trouble})
}

func abort(r *web.Request) error {
	c := clusterOf(r)
	t, err := find(r, c)
	if err != nil {
		return err
	}
	here := web.Path("transactions", t.ID)
	question := web.Confirmation{
		Title:   fmt.Sprintf("Abort the transaction of %s?", t.ID),
		Warning: "Whatever transaction it has open when you confirm is aborted in every partition. Its producer is fenced, and can write nothing more until it starts again.",
		Button:  "Abort transaction", Cancel: here,
	}
	for _, tp := range t.Pending {
		question.Details = append(question.Details, tp.String())
	}
	if confirmed, err := r.Confirm(question); !confirmed {
		return err
	}
	switch result, err := c.AbortTxn(r.Context(), t.ID); result.Outcome {
	case admin.OutcomeAborted:
		return r.Redirect(here, "Aborted the transaction, and fenced its producer.")
	case admin.OutcomeNone:
		return r.Redirect(here, "Fenced the producer, which had no open transaction.")
	case admin.OutcomeCommitted, admin.OutcomeUnknown:
		// The producer is fenced, so this is no refusal, even if reading the outcome was denied.
		if t, findErr := find(r, c); findErr == nil {
			return txnPage.Refuse(r, t.ID, txnView{Txn: txn{t}}, web.Invalid("%s.", err.Error()))
		}
		return err
	default:
		return web.Needs(err, "WRITE on the transactional id %s", t.ID)
	}
}
