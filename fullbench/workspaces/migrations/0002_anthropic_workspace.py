from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("workspaces", "0001_format_1")]
    operations = [
        migrations.AddField(
            model_name="providerkey",
            name="anthropic_workspace",
            field=models.CharField(
                blank=True,
                help_text="The id to send with an Anthropic key that has no single workspace.",
                max_length=100,
            ),
        )
    ]
