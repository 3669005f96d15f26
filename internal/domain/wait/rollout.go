package wait

// The waits of a cluster that is up, and is being changed or backed up.
var (
	RolloutSlot = define(Reason{
		Name: "RolloutSlot", Message: "%s",
		Help: "Another machine is changed first.",
	}, Advise("see that machine's line in `cleanslate status`"))
	RolloutPaused = define(Reason{
		Name: "RolloutPaused", Message: "the rollout to be resumed; %s has paused it", EndedBy: Person, NeedsOperator: true,
		Help: "No member gets a change while the rollout is paused.",
	})
	Draining = define(Reason{
		Name: "Draining", Message: "the drain before its reboot",
		Help: "Its pods are evicted as their disruption budgets allow. Kubernetes has to answer for that.",
	}, Advise("if a disruption budget holds it, make the other replicas healthy or change the budget"))
	NodeNotReady = define(Reason{
		Name: "NodeNotReady", Message: "its Node to be ready after the change",
		Help: "The next machine waits until the kubelet, and on a control plane the static pods, run the new configuration.",
	}, Advise("if the change is at fault, sync the earlier template to take it back"))
	Uncordoning = define(Reason{
		Name: "Uncordoning", Message: "its Node to be uncordoned",
		Help: "Kubernetes does not answer, or refuses the change.",
	}, Advise("it is tried again"))
	HealthCheck = define(Reason{
		Name: "HealthCheck", Message: "the health check %s to pass", Private: true,
		Help: "Each of `kubernetes.healthchecks` runs before a machine reboots, and after any change to one.",
	}, Advise("it is run again"), Advise("if a change that the machine has got is at fault, sync the earlier template to take it back"))
	NewEndpoint = define(Reason{
		Name: "NewEndpoint", Message: "the endpoint %s to answer as this cluster",
		Help: "No machine gets a new endpoint until it leads to one of the cluster's API servers.",
	}, Advise("point it at the control planes"), Advise("or correct cleanslate.dev/endpoint and sync"))
	Replacement = define(Reason{
		Name: "Replacement", Message: "%s",
		Help: "A control plane that runs leaves only after the new ones have joined, and no machine has its address for the endpoint.",
	}, Advise("see `cleanslate rollout status`"), Advise("bring back a machine that is off, or remove it"))
	KubernetesMembers = define(Reason{
		Name: "KubernetesMembers", Message: "machine %s, before the upgrade goes on",
		Help: "A Kubernetes upgrade takes one component at a time, and needs every control plane.",
	}, Advise("see that machine's line in `cleanslate status`"))
	KubernetesWorkers = define(Reason{
		Name: "KubernetesWorkers", Message: "the workers, before the upgrade goes on",
		Help: "A Kubernetes upgrade takes one component at a time. Each worker that answers and is not locked must have it before the next.",
	}, Advise("see `cleanslate rollout status` for the worker whose turn it is"))
	KubernetesRefused = define(Reason{
		Name: "KubernetesRefused", Message: "the upgrade to Kubernetes v%s to be safe", EndedBy: Person, NeedsOperator: true,
		Help: "The version does not exist, a patch pins the API server, or objects use an API that the version removes. Nothing has been changed.",
	}, Advise("fix the cause"), Advise("or put kubernetes.version back and sync"))
	ImagePull = define(Reason{
		Name: "ImagePull", Message: "the machine to pull %s",
		Help: "An image of Kubernetes is pulled before the configuration that names it is sent.",
	}, Advise("it is tried again"), Advise("if the image is wrong, correct the template and sync"))
	BackupFailed = define(Reason{
		Name: "BackupFailed", Message: "a backup of etcd to succeed", EndedBy: Person,
		Help: "No control plane gave a whole snapshot, or the folder or bucket did not take it. Earlier backups are kept.",
	}, Advise("fix the cause; it is tried again"))
	BackupUnusable = define(Reason{
		Name: "BackupUnusable", Message: "a backup that can be restored", EndedBy: Person, NeedsOperator: true,
		Help: "The backup that `bootstrapSpec` names is missing, damaged, encrypted under another state key, or of a cluster that still runs.",
	}, Run("to choose another", "cleanslate etcd list CLUSTER"))
)
