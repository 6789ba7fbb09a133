package acl

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	all             metadata.Operations = 1 << kmsg.ACLOperationAll
	read            metadata.Operations = 1 << kmsg.ACLOperationRead
	write           metadata.Operations = 1 << kmsg.ACLOperationWrite
	create          metadata.Operations = 1 << kmsg.ACLOperationCreate
	remove          metadata.Operations = 1 << kmsg.ACLOperationDelete
	alter           metadata.Operations = 1 << kmsg.ACLOperationAlter
	describe        metadata.Operations = 1 << kmsg.ACLOperationDescribe
	clusterAction   metadata.Operations = 1 << kmsg.ACLOperationClusterAction
	describeConfigs metadata.Operations = 1 << kmsg.ACLOperationDescribeConfigs
	alterConfigs    metadata.Operations = 1 << kmsg.ACLOperationAlterConfigs
	idempotentWrite metadata.Operations = 1 << kmsg.ACLOperationIdempotentWrite
	createTokens    metadata.Operations = 1 << kmsg.ACLOperationCreateTokens
	describeTokens  metadata.Operations = 1 << kmsg.ACLOperationDescribeTokens
	twoPhaseCommit  metadata.Operations = 1 << metadata.OperationTwoPhaseCommit

	everything = ^metadata.Operations(0)
)

func only(op kmsg.ACLOperation) metadata.Operations { return 1 << uint8(op) }

func expanded(ops metadata.Operations) metadata.Operations {
	if ops&all != 0 {
		return everything
	}
	return ops
}

// implied is for what is allowed. A denial implies nothing.
func implied(ops metadata.Operations) metadata.Operations {
	if ops&(read|write|remove|alter) != 0 {
		ops |= describe
	}
	if ops&alterConfigs != 0 {
		ops |= describeConfigs
	}
	return expanded(ops)
}

// applicable returns the operations that an authorized-operations field can list.
func applicable(kind kmsg.ACLResourceType) metadata.Operations {
	switch kind {
	case kmsg.ACLResourceTypeTopic:
		return read | write | create | remove | alter | describe | describeConfigs | alterConfigs
	case kmsg.ACLResourceTypeGroup:
		return read | describe | remove | describeConfigs | alterConfigs
	case kmsg.ACLResourceTypeCluster:
		return create | clusterAction | describeConfigs | alterConfigs | idempotentWrite | alter | describe
	case kmsg.ACLResourceTypeTransactionalId:
		return describe | write | twoPhaseCommit
	case kmsg.ACLResourceTypeDelegationToken:
		return describe
	case kmsg.ACLResourceTypeUser:
		return createTokens | describeTokens
	default:
		return 0
	}
}
