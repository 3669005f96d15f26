package powertest

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/ec2"
)

const (
	// EC2Region is where the instances are launched.
	EC2Region = "us-east-1"
	ec2Zone   = EC2Region + "a"
)

// ec2Moves has the state that an action leads to, for each state that EC2 allows it in.
var ec2Moves = map[string]map[string]string{
	"StartInstances": {"stopped": "pending", "pending": "pending", "running": "running"},
	"StopInstances":  {"running": "stopping", "stopping": "stopping", "stopped": "stopped"},
	"TerminateInstances": {
		"pending": "shutting-down", "running": "shutting-down", "stopping": "shutting-down", "stopped": "shutting-down",
		"shutting-down": "shutting-down", "terminated": "terminated",
	},
}

// EC2 stands in for all regions of EC2. An instance stays in a transition until Settle.
type EC2 struct {
	provider power.Provider
	// states is by region and instance.
	states map[[2]string]string
	// fleeting has the instances that terminate when their guest powers off.
	fleeting map[string]bool
	// addresses has the private address of some instances.
	addresses map[string]string
	last      url.Values
	URL       string
	standIn
}

// NewEC2 serves until the test ends.
func NewEC2(t testing.TB) *EC2 {
	e := &EC2{states: map[[2]string]string{}, fleeting: map[string]bool{}, addresses: map[string]string{}, standIn: standIn{pageSize: 1000}}
	e.URL = serve(t, e.faulty(e.handle))
	e.provider = ec2.New(ec2.Options{Config: AWSConfig(e.URL), Timeout: patience})

	return e
}

// AWSConfig is made by hand, so that nothing is looked for in the environment or at a metadata address.
func AWSConfig(endpoint string) *aws.Config {
	return &aws.Config{
		Region: EC2Region, BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("dummy", Secret, Secret),
	}
}

func newEC2ID() string {
	var random [9]byte

	_, _ = rand.Read(random[:])

	return "aws:///" + ec2Zone + "/i-" + hex.EncodeToString(random[:])[1:]
}

func instanceOf(id string) string { return id[strings.LastIndexByte(id, '/')+1:] }

// Provider implements Cloud.
func (e *EC2) Provider() power.Provider { return e.provider }

// UnknownID implements Cloud.
func (e *EC2) UnknownID() string { return newEC2ID() }

// Launch implements Cloud.
func (e *EC2) Launch(testing.TB) string {
	id := newEC2ID()
	e.Set(EC2Region, id, "running")

	return id
}

// Set puts an instance into a region and a state. For an unknown ID, that plays an index that has caught up.
func (e *EC2) Set(region, id, state string) {
	e.mu.Lock()
	defer e.mu.Unlock()

	e.states[[2]string{region, instanceOf(id)}] = state
}

// State returns an instance's state in EC2's words.
func (e *EC2) State(id string) string {
	e.mu.Lock()
	defer e.mu.Unlock()

	return e.states[[2]string{EC2Region, instanceOf(id)}]
}

// Move changes an instance's state, if that is the expected one.
func (e *EC2) Move(id, from, to string) {
	e.mu.Lock()
	defer e.mu.Unlock()

	if key := [2]string{EC2Region, instanceOf(id)}; e.states[key] == from {
		e.states[key] = to
	}
}

// SetAddress gives an instance a private IP address.
func (e *EC2) SetAddress(id, address string) {
	e.mu.Lock()
	defer e.mu.Unlock()

	e.addresses[instanceOf(id)] = address
}

// TerminateOnHalt sets an instance's shutdown behaviour.
func (e *EC2) TerminateOnHalt(id string) {
	e.mu.Lock()
	defer e.mu.Unlock()

	e.fleeting[instanceOf(id)] = true
}

// Settle implements Cloud.
func (e *EC2) Settle(testing.TB) {
	e.mu.Lock()
	defer e.mu.Unlock()

	ends := map[string]string{"pending": "running", "stopping": "stopped", "shutting-down": "terminated"}

	for key, state := range e.states {
		if end, ok := ends[state]; ok {
			e.states[key] = end
		}
	}
}

// LastCall returns the parameters of the latest call.
func (e *EC2) LastCall() url.Values {
	e.mu.Lock()
	defer e.mu.Unlock()

	return e.last
}

func (e *EC2) handle(w http.ResponseWriter, r *http.Request) {
	e.last = r.Form

	// The signature's scope is key/date/region/service.
	scope := strings.Split(r.Header.Get("Authorization"), "/")

	switch action := r.Form.Get("Action"); {
	case e.fault == Throttle:
		ec2Error(w, http.StatusServiceUnavailable, "RequestLimitExceeded")
	case e.fault == BadCredentials || len(scope) < 4:
		ec2Error(w, http.StatusUnauthorized, "AuthFailure")
	case e.fault == Forbidden:
		ec2Error(w, http.StatusForbidden, "UnauthorizedOperation")
	case e.fault == Broken:
		ec2Error(w, http.StatusInternalServerError, "InternalError")
	case action == "DescribeInstances":
		e.describe(w, scope[2], r.Form)
	case action == "DescribeInstanceAttribute":
		behaviour := map[bool]string{false: "stop", true: "terminate"}[e.fleeting[r.Form.Get("InstanceId")]]

		reply(w, http.StatusOK, "text/xml", fmt.Sprintf("<%[1]sResponse><%[2]s><value>%[3]s</value></%[2]s></%[1]sResponse>", action, r.Form.Get("Attribute"), behaviour))
	default:
		e.change(w, action, [2]string{scope[2], r.Form.Get("InstanceId.1")})
	}
}

// describe pages over the filter's values, so a page of unknown IDs is empty and still has a next.
func (e *EC2) describe(w http.ResponseWriter, region string, form url.Values) {
	value := func(i int) string { return form.Get("Filter.1.Value." + strconv.Itoa(i+1)) }

	switch {
	case form.Get("Filter.1.Name") != "instance-id" || form.Has("InstanceId.1"):
		ec2Error(w, http.StatusBadRequest, "InvalidParameterCombination")

		return
	case value(200) != "":
		ec2Error(w, http.StatusBadRequest, "FilterLimitExceeded")

		return
	}

	var items, next strings.Builder

	from, _ := strconv.Atoi(form.Get("NextToken"))

	for i := from; i < from+e.pageSize && value(i) != ""; i++ {
		if state, ok := e.states[[2]string{region, value(i)}]; ok {
			fmt.Fprintf(&items, "<item><instancesSet><item><instanceId>%s</instanceId><privateIpAddress>%s</privateIpAddress>"+
				"<instanceState><name>%s</name></instanceState></item></instancesSet></item>", value(i), e.addresses[value(i)], state)
		}
	}

	if value(from+e.pageSize) != "" {
		fmt.Fprintf(&next, "<nextToken>%d</nextToken>", from+e.pageSize)
	}

	reply(w, http.StatusOK, "text/xml",
		"<DescribeInstancesResponse><reservationSet>"+items.String()+"</reservationSet>"+next.String()+"</DescribeInstancesResponse>")
}

func (e *EC2) change(w http.ResponseWriter, action string, key [2]string) {
	state, exists := e.states[key]
	next, allowed := ec2Moves[action][state]

	switch {
	case !exists:
		ec2Error(w, http.StatusBadRequest, "InvalidInstanceID.NotFound")
	case !allowed:
		ec2Error(w, http.StatusBadRequest, "IncorrectInstanceState")
	default:
		e.states[key] = next

		reply(w, http.StatusOK, "text/xml", "<"+action+"Response><instancesSet/></"+action+"Response>")
	}
}

func ec2Error(w http.ResponseWriter, status int, code string) {
	reply(w, status, "text/xml", fmt.Sprintf(
		"<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors><RequestID>%s</RequestID></Response>",
		code, noise(), noise()))
}
