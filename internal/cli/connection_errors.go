package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/admin"
)

// explainControl is explain for a request that needs the active controller.
func (c *cluster) explainControl(err error) error {
	const advice = "'klamm cluster status' shows whether there is an active controller"
	switch _, worded := errors.AsType[admin.RefusalError](err); {
	case errors.Is(err, kerr.RequestTimedOut), errors.Is(err, kerr.NotController):
		return fmt.Errorf("%s; %s", admin.BriefCause(err), advice)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer within %s (--timeout); %s", c.timeout, advice)
	case worded:
		return err
	}
	return c.Explain(err)
}
