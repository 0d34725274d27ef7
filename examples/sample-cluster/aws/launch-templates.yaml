# aws ec2 describe-launch-template-versions --output yaml. Each comment shows the script that is encoded below it.
LaunchTemplateVersions:
- LaunchTemplateId: lt-web
  VersionNumber: 1
  DefaultVersion: true
  LaunchTemplateData:
    InstanceType: m5.large
    # /etc/eks/bootstrap.sh shop --kubelet-extra-args '--node-labels=team=web'
    UserData: IyEvYmluL2Jhc2gKL2V0Yy9la3MvYm9vdHN0cmFwLnNoIHNob3AgLS1rdWJlbGV0LWV4dHJhLWFyZ3MgJy0tbm9kZS1sYWJlbHM9dGVhbT13ZWInCg==
- LaunchTemplateId: lt-tools
  VersionNumber: 1
  DefaultVersion: true
  LaunchTemplateData:
    InstanceType: m5.large
    # /etc/eks/bootstrap.sh shop --kubelet-extra-args '--node-labels=team=tools'
    UserData: IyEvYmluL2Jhc2gKL2V0Yy9la3MvYm9vdHN0cmFwLnNoIHNob3AgLS1rdWJlbGV0LWV4dHJhLWFyZ3MgJy0tbm9kZS1sYWJlbHM9dGVhbT10b29scycK
- LaunchTemplateId: lt-reports
  VersionNumber: 1
  DefaultVersion: true
  LaunchTemplateData:
    InstanceType: r5.xlarge
    # /opt/join-cluster shop reports
    UserData: IyEvYmluL2Jhc2gKL29wdC9qb2luLWNsdXN0ZXIgc2hvcCByZXBvcnRzCg==
