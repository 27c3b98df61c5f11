//! The unmodified kube-scheduler and kube-controller-manager run a Mesos-style cluster.

mod kubelet;

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, Identity, Process, Tool, installed};
use serde_json::{Value, json};

use crate::cluster_tokens::admin_of_only;
use crate::operators::Operator;
use crate::site::{Site, example};

const WORKLOADS: [&str; 6] = [
    "deployment/resourcemanager",
    "deployment/nodemanager",
    "deployment/guestbook-database",
    "deployment/guestbook-backend",
    "deployment/guestbook-frontend",
    "statefulset/ledger",
];

/// The two programs, which run until this is dropped.
struct ControlPlane {
    scheduler: Process,
    manager: Process,
    _homes: [Tool; 2],
}

impl ControlPlane {
    fn start(api: &Api) -> Self {
        let homes = ["kube-scheduler", "kube-controller-manager"]
            .map(|name| Tool::with_kubeconfig(installed(name), api));
        // The controllers that sign certificates and tokens start only if they have keys.
        let signer = Identity::self_signed("signer", 2100);
        homes[1].folder.write("signer.crt", signer.certificate);
        homes[1].folder.write("signer.key", signer.key);
        Self {
            scheduler: homes[0].spawn("--kubeconfig=.kube/config --secure-port=0"),
            manager: homes[1].spawn(
                "--kubeconfig=.kube/config --secure-port=0 --use-service-account-credentials \
                 --service-account-private-key-file=signer.key --flex-volume-plugin-dir=plugins \
                 --cluster-signing-cert-file=signer.crt --cluster-signing-key-file=signer.key",
            ),
            _homes: homes,
        }
    }

    /// Checks that both still run, and that neither has missed a resource or a right.
    fn assert_content(mut self) {
        for program in [&mut self.scheduler, &mut self.manager] {
            let log = program.log();
            assert!(program.status().is_none(), "{log}");
            let signs = [
                "could not find the requested resource",
                "cannot be handled",
                " cannot list ",
                "is forbidden: User",
                "Failed to watch",
            ];
            let complaints =
                Vec::from_iter(log.lines().filter(|line| signs.iter().any(|sign| line.contains(sign))));
            assert!(complaints.is_empty(), "{}", complaints.join("\n"));
        }
    }
}

/// The namespace `shop`, as its team sees it.
struct Shop {
    site: Site,
    kubectl: Tool,
}

impl Shop {
    async fn run(&self, arguments: &str) -> String {
        self.kubectl.run(&format!("-n shop {arguments}")).await.ok()
    }

    async fn wait_for_rollouts(&self) {
        for workload in WORKLOADS {
            self.run(&format!("wait --for=create --timeout=100s {workload}")).await;
            self.run(&format!("rollout status {workload}")).await;
        }
    }

    /// The Pods with these labels, once there are this many and all run this image.
    async fn running(&self, labels: &str, count: usize, image: &str) -> Vec<Value> {
        let runs = |pod: &Value| {
            pod["status"]["phase"] == "Running" && pod["spec"]["containers"][0]["image"] == image
        };
        let is_settled = |list: &Value| {
            list.items_at(&["items"]).len() == count && list.items_at(&["items"]).iter().all(runs)
        };
        let path = self.site.path("api/v1", &format!("pods?labelSelector={labels}"));
        self.site.once(&path, is_settled).await.items_at(&["items"]).to_vec()
    }

    async fn schedule(&self) {
        self.run(&format!("apply -f {}", example("yarn"))).await;
        self.kubectl.feed("-n shop apply -f -", include_str!("ledger.yaml")).await.ok();
        self.wait_for_rollouts().await;
        self.run("wait --for=create job/smoke-1").await;
        self.run("wait --for=condition=Complete --timeout=100s job/smoke-1").await;
        for pod in self.running("role=nodemanager", 2, "apache/hadoop:3.4.1").await {
            assert!(kubelet::NODES.contains(&pod.str_at(&["spec", "nodeName"])));
        }
        assert_eq!(self.run("get pv -o jsonpath={.items[*].status.phase}").await, "Bound Bound");
        let slices = "endpointslices?labelSelector=kubernetes.io/service-name=guestbook-backend";
        let has_both = |list: &Value| list["items"][0].items_at(&["endpoints"]).len() == 2;
        self.site.once(&self.site.path("apis/discovery.k8s.io/v1", slices), has_both).await;
    }

    async fn update_and_undo(&self) {
        for (workload, labels, old, new) in [
            ("deployment/nodemanager", "role=nodemanager", "apache/hadoop:3.4.1", "apache/hadoop:3.4.2"),
            ("statefulset/ledger", "app=ledger", "ledger:1", "ledger:2"),
        ] {
            self.run(&format!("set image {workload} *={new}")).await;
            self.running(labels, 2, new).await;
            self.run(&format!("rollout undo {workload}")).await;
            self.running(labels, 2, old).await;
        }
        self.wait_for_rollouts().await;
    }

    async fn drain(&self) {
        let guarded = self.running("app=ledger", 2, "ledger:1").await.remove(0);
        let node = guarded.str_at(&["spec", "nodeName"]);
        let refusal = self.kubectl.run(&format!("drain {node} --timeout=2s")).await.failed();
        assert!(refusal.contains("would violate the pod's disruption budget"), "{refusal}");
        assert_eq!(self.running("app=ledger", 2, "ledger:1").await[0].uid(), guarded.uid());

        let budget = self.site.path("apis/policy/v1", "poddisruptionbudgets/ledger");
        self.site.api.merge(&budget, &json!({"spec": {"minAvailable": 1}})).await.ok();
        self.run(&format!("drain {node}")).await;
        self.wait_for_rollouts().await;
        self.running("app=ledger", 2, "ledger:1").await;
        assert_eq!(self.run(&format!("get pods -o name --field-selector spec.nodeName={node}")).await, "");
    }

    async fn delete(&self) {
        self.run("delete visitorsapp/guestbook --cascade=foreground").await;
        self.run("delete probes --all").await;
        self.run(&format!("delete -f {}", example("yarn"))).await;
        let pods = self.site.path("api/v1", "pods");
        self.site.once(&pods, |list| list.items_at(&["items"]).len() == 2).await;
        let quota = self.site.path("api/v1", "resourcequotas/team");
        self.site
            .once(&quota, |quota| quota["status"]["used"] == json!({"pods": "2", "requests.storage": "2Gi"}))
            .await;

        self.run("delete namespace shop").await;
        self.run("wait --for=jsonpath={.status.phase}=Released pv/disk-a pv/disk-b").await;
        self.run("delete pv --all").await;
        assert_eq!(self.run("get pods,pvc,pv,controllerrevisions -A -o name").await, "");
    }
}

#[tokio::test]
#[ignore = "needs Postgres, kube-scheduler, kube-controller-manager and kubectl"]
async fn workloads_are_scheduled_updated_rolled_back_drained_and_deleted() {
    let gateway = Gateway::on_postgres().await;
    let api = admin_of_only(&gateway, "local").await;
    let control_plane = ControlPlane::start(&api);
    let shop = Shop { site: Site::new(&gateway, "local", "shop").await, kubectl: Tool::kubectl(&api) };
    shop.run("create namespace shop").await;
    let _operators = (
        Operator::with_example(&shop.site, "visitors").await,
        Operator::with_example(&shop.site, "probe").await,
    );

    let story = async {
        shop.schedule().await;
        shop.update_and_undo().await;
        shop.drain().await;
        shop.delete().await;
    };
    tokio::select! {
        () = story => control_plane.assert_content(),
        () = kubelet::run(api.clone()) => panic!("the kubelets stopped"),
    }
}
