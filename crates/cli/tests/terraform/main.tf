provider "aws" {
  region                  = "us-east-1"
  skip_metadata_api_check = true
}

variable "pools" {
  type    = map(object({ role = string, type = string }))
  default = { db = { role = "db", type = "r6i.xlarge" }, cache = { role = "cache", type = "r6i.large" } }
}
variable "token" {
  default   = "hunter2"
  sensitive = true
}
variable "team" { default = "web" }
variable "web_size" { default = 2 }
variable "web_subnet" { default = 0 }
# With this, the user data mentions something that does not exist yet.
variable "late" { default = false }

module "net" {
  source = "./modules/net"
  zones  = ["us-east-1a", "us-east-1b"]
}

resource "aws_eks_cluster" "main" {
  name     = "shop"
  role_arn = "arn:aws:iam::123456789012:role/cluster"
  vpc_config { subnet_ids = module.net.private_subnets }
  lifecycle { ignore_changes = all }
}

module "pool" {
  source   = "./modules/pool"
  for_each = var.pools
  name     = each.key
  cluster  = aws_eks_cluster.main.id
  subnets  = [module.net.private_subnets[1]]
  types    = [each.value.type]
  labels   = { role = each.value.role, token = var.token }
}

resource "aws_sqs_queue" "late" {
  count = var.late ? 1 : 0
}

resource "aws_launch_template" "web" {
  name     = "web"
  image_id = "ami-12c6146b"
  user_data = base64encode(<<-EOT
    #!/bin/bash
    echo ${var.token} ${join("", aws_sqs_queue.late[*].url)} > /etc/token
    /etc/eks/bootstrap.sh shop --kubelet-extra-args '--node-labels=team=${var.team}'
  EOT
  )
}

resource "aws_autoscaling_group" "web" {
  name_prefix         = "web-"
  min_size            = 0
  desired_capacity    = var.web_size
  max_size            = 10
  vpc_zone_identifier = [module.net.private_subnets[var.web_subnet]]
  mixed_instances_policy {
    instances_distribution { on_demand_base_capacity = 1 }
    launch_template {
      launch_template_specification {
        launch_template_id = aws_launch_template.web.id
        version            = "$Latest"
      }
      override { instance_type = "m6i.large" }
    }
  }
  tag {
    key                 = "k8s.io/cluster-autoscaler/enabled"
    value               = "true"
    propagate_at_launch = false
  }
  tag {
    key                 = "licence"
    value               = var.token
    propagate_at_launch = false
  }
}

# It follows the default version, which nothing updates.
resource "aws_autoscaling_group" "pinned" {
  name               = "pinned"
  min_size           = 0
  max_size           = 2
  availability_zones = ["us-east-1b"]
  launch_template { name = aws_launch_template.pinned.name }
}

resource "aws_launch_template" "pinned" {
  name          = "pinned"
  image_id      = "ami-12c6146b"
  instance_type = var.team == "web" ? "c6i.large" : "c6i.xlarge"
}
