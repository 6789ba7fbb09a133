package api

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth/audit"
)

func listFeatures(req *kmsg.UpdateFeaturesRequest, resp *kmsg.UpdateFeaturesResponse, n note) {
	if req.ValidateOnly {
		return
	}
	code := codesOf(resp.Results, func(r kmsg.UpdateFeaturesResponseResult) (string, int16) { return r.Feature, r.ErrorCode })
	for _, f := range req.FeatureUpdates {
		n(audit.Cluster, cmp.Or(resp.ErrorCode, code[f.Feature]), "%s=%d", f.Feature, f.MaxVersionLevel)
	}
}

func listUnregisteredBroker(req *kmsg.UnregisterBrokerRequest, resp *kmsg.UnregisterBrokerResponse, n note) {
	n(audit.Cluster, resp.ErrorCode, "node=%d", req.BrokerID)
}

func listUnregisteredController(req *kmsg.UnregisterControllerRequest, resp *kmsg.UnregisterControllerResponse, n note) {
	n(audit.Cluster, resp.ErrorCode, "node=%d", req.ControllerID)
}

func listAddedVoter(req *kmsg.AddRaftVoterRequest, resp *kmsg.AddRaftVoterResponse, n note) {
	n(audit.Cluster, resp.ErrorCode, "node=%d", req.VoterID)
}

func listRemovedVoter(req *kmsg.RemoveRaftVoterRequest, resp *kmsg.RemoveRaftVoterResponse, n note) {
	n(audit.Cluster, resp.ErrorCode, "node=%d", req.VoterID)
}

const aclDetail = "%s %s principal=%s host=%s pattern=%s"

func listCreatedACLs(req *kmsg.CreateACLsRequest, resp *kmsg.CreateACLsResponse, n note) {
	for i, result := range resp.Results[:min(len(resp.Results), len(req.Creations))] {
		a := req.Creations[i]
		n(audit.Resource(a.ResourceType, a.ResourceName), result.ErrorCode, aclDetail, a.PermissionType, a.Operation, a.Principal, a.Host, a.ResourcePatternType)
	}
}

func listDeletedACLs(_ *kmsg.DeleteACLsRequest, resp *kmsg.DeleteACLsResponse, n note) {
	for _, result := range resp.Results {
		if result.ErrorCode != 0 {
			n(audit.Cluster, result.ErrorCode, "")
		}
		for _, a := range result.MatchingACLs {
			n(audit.Resource(a.ResourceType, a.ResourceName), a.ErrorCode, aclDetail, a.PermissionType, a.Operation, a.Principal, a.Host, a.ResourcePatternType)
		}
	}
}

func listCredentials(req *kmsg.AlterUserSCRAMCredentialsRequest, resp *kmsg.AlterUserSCRAMCredentialsResponse, n note) {
	code := codesOf(resp.Results, func(r kmsg.AlterUserSCRAMCredentialsResponseResult) (string, int16) { return r.User, r.ErrorCode })
	for _, d := range req.Deletions {
		n(audit.Resource(kmsg.ACLResourceTypeUser, d.Name), code[d.Name], "DELETE mechanism=%d", d.Mechanism)
	}
	for _, u := range req.Upsertions {
		n(audit.Resource(kmsg.ACLResourceTypeUser, u.Name), code[u.Name], "SET mechanism=%d iterations=%d", u.Mechanism, u.Iterations)
	}
}

func listQuotas(req *kmsg.AlterClientQuotasRequest, resp *kmsg.AlterClientQuotasResponse, n note) {
	if req.ValidateOnly {
		return
	}
	for i, result := range resp.Entries[:min(len(resp.Entries), len(req.Entries))] {
		var entity []string
		for _, part := range req.Entries[i].Entity {
			entity = append(entity, part.Type+"="+*cmp.Or(part.Name, new("<default>")))
		}
		for _, op := range req.Entries[i].Ops {
			change := fmt.Sprintf("SET %s=%.f", op.Key, op.Value)
			if op.Value != float64(int64(op.Value)) {
				change = fmt.Sprintf("SET %s=%g", op.Key, op.Value)
			}
			if op.Remove {
				change = "DELETE " + op.Key
			}
			n("QUOTA:"+strings.Join(entity, ","), result.ErrorCode, "%s", change)
		}
	}
}

func listCreatedToken(_ *kmsg.CreateDelegationTokenRequest, resp *kmsg.CreateDelegationTokenResponse, n note) {
	n(audit.Resource(kmsg.ACLResourceTypeDelegationToken, resp.TokenID), resp.ErrorCode,
		"owner=%s:%s expires_ms=%d", resp.PrincipalType, resp.PrincipalName, resp.ExpiryTimestamp)
}

// Renewal and expiry name a token only by its HMAC, which is its secret.

func listRenewedToken(_ *kmsg.RenewDelegationTokenRequest, resp *kmsg.RenewDelegationTokenResponse, n note) {
	n(audit.Resource(kmsg.ACLResourceTypeDelegationToken, ""), resp.ErrorCode, "expires_ms=%d", resp.ExpiryTimestamp)
}

func listExpiredToken(_ *kmsg.ExpireDelegationTokenRequest, resp *kmsg.ExpireDelegationTokenResponse, n note) {
	n(audit.Resource(kmsg.ACLResourceTypeDelegationToken, ""), resp.ErrorCode, "expires_ms=%d", resp.ExpiryTimestamp)
}
